"""The gate as a peer sees it: suites, its own evaluations, and the callback when one ends."""

import json

from sqlalchemy.orm import contains_eager

from evalbook.evaluations.admission import Admission, Origin
from evalbook.evaluations.admit import admit_evaluation
from evalbook.evaluations.models import Evaluation
from evalbook.evaluations.read import get_evaluation
from evalbook.peers.addresses import require_under
from evalbook.peers.authenticate import Peer
from evalbook.peers.deliveries import send_over_link
from evalbook.peers.models import LINK_CHANNEL, PeerLink
from evalbook.platform.database import db
from evalbook.rules.digests import digest_of
from evalbook.rules.refusal import not_found
from evalbook.rules.times import now, rfc3339
from evalbook.rules.values import JsonObject
from evalbook.suites.models import SuiteVersion
from evalbook.suites.read import get_suite_version, select_active_versions

CALLBACK = "callback"


def describe_suites(peer: Peer) -> JsonObject:
    active = select_active_versions(peer.actor).options(contains_eager(SuiteVersion.suite))
    suites = [
        {
            "id": version.suite_id,
            "name": version.suite.name,
            "active_version": version.number,
            "required_checks": _required_check_ids(version),
            "mode": "release_gate" if "release_gate" in version.modes else version.modes[0],
        }
        for version in db.session.scalars(active.order_by(SuiteVersion.suite_id))
    ]
    return {"suites": suites}


def admit_for_peer(peer: Peer, request: JsonObject) -> JsonObject:
    """`request` is a loaded EvaluationRequest."""
    link, suite, mode, asked_at = peer.link, request["suite"], request["mode"] or "release_gate", now()
    if request["callback_url"]:
        require_under(link.base_url, request["callback_url"], "callback_url")
    # A retry may carry a later deadline or another context, and is still the same question.
    question = json.dumps([suite, mode, request["subject"]], sort_keys=True)
    # It has no baseline: a weak one is an easy pass, and a link may not see the runs that an admin vouched for.
    admission = Admission(
        version=get_suite_version(peer.actor, suite["id"], suite["version"]),
        mode=mode,
        origin=Origin(link.origin_key, link.organization_id, {"app": link.app, "workspace_id": link.workspace_id}),
        request_digest=digest_of(question.encode()),
        **{name: request[name] for name in ("subject", "deadline", "context", "callback_url", "idempotency_key")},
    )
    evaluation = admit_evaluation(peer.actor, admission)
    version = evaluation.suite_version
    dataset = version.dataset_version
    return {
        "id": evaluation.id,
        # A first answer tells of the admission, however quickly a worker has moved on.
        "status": "queued" if evaluation.created_at >= asked_at else evaluation.status,
        "subject_digest": evaluation.subject_digest,
        "suite": {"id": version.suite_id, "version": version.number, "digest": version.digest},
        "dataset": dataset and {"id": dataset.dataset_id, "version": dataset.number, "digest": dataset.digest},
        "required_check_ids": _required_check_ids(version),
        "deadline": rfc3339(evaluation.deadline),
        "mode": evaluation.mode,
        "execution_mode": evaluation.execution_mode,
    }


def get_peer_evaluation(peer: Peer, evaluation_id: int) -> Evaluation:
    """One that this link did not ask for is refused just as one that does not exist."""
    evaluation = get_evaluation(peer.actor, evaluation_id)
    if evaluation.origin_key != peer.link.origin_key:
        raise not_found("evaluation")
    return evaluation


def describe_status(evaluation: Evaluation) -> JsonObject:
    return {"id": evaluation.id, "status": evaluation.status}


def add_callback(evaluation: Evaluation) -> None:
    """Runs in the transaction that issues the report, so there is one callback for each report."""
    channel, _, link_id = evaluation.origin_key.partition(":")
    if channel != LINK_CHANNEL or not evaluation.callback_url:
        return
    link = db.session.get_one(PeerLink, int(link_id))
    if link.revoked_at:
        return
    event = {
        "type": f"evaluation.{evaluation.ending}",
        "evaluation_id": evaluation.id,
        "organization_id": evaluation.organization_id,
        "project_id": evaluation.project_id,
        "idempotency_key": f"evalbook:evaluation:{evaluation.id}",
    }
    title = f"Evaluation #{evaluation.id} {evaluation.ending}"
    send_over_link(link, kind=CALLBACK, about_id=evaluation.id, title=title, url=evaluation.callback_url, body=event)


def _required_check_ids(version: SuiteVersion) -> list[str]:
    return [check.id for check in version.checks if check.required]
