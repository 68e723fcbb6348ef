"""From a failing gate, through a cluster and a proposal, to a fix that was observed to work.

No CodeBook is listening, so this plays its half through the verbs that its messages would reach. The proposal is
sent in the transaction that revokes the link, so no delivery is ever due.
"""

from datetime import timedelta

from evalbook.accounts.access import Actor
from evalbook.demo.step_10_support_assistant import add_suite, evaluate_once
from evalbook.evaluations.admission import Admission, Origin
from evalbook.evaluations.models import Evaluation
from evalbook.impact.record import record_outcomes
from evalbook.peers.links import create_link, revoke_link
from evalbook.peers.models import PeerLink
from evalbook.peers.proposals import record_card, send_proposal
from evalbook.platform.database import db, transaction
from evalbook.proposals.clusters import find_clusters
from evalbook.proposals.draft import draft_proposal, edit_proposal
from evalbook.proposals.models import Proposal
from evalbook.proposals.progress import record_update
from evalbook.rules.times import now
from evalbook.rules.values import JsonObject
from evalbook.suites.models import SuiteVersion

_ROWS = "orders.csv"
_WORKSPACE: JsonObject = {"app": "codebook", "workspace_id": "demo", "organization_id": 12}
_FAILING_CARD, _FIXING_CARD = 871, 880
_EDITS = {
    "title": "Totals with a voucher are stated in cents",
    "hypothesis": "The new voucher code returns cents, and the reply prints them as dollars.",
    "allowed_paths": ["checkout/**"],
    "protected_paths": ["evals/**"],
}
# Dated back, so that the week in which a deploy must go without trouble is over.
_DAYS_AGO = {"card_finished": 9.2, "pr_merged": 9, "deployed": 8}


def add(actor: Actor) -> None:
    link = db.session.scalar(actor.select(PeerLink).filter_by(created_by=actor.name, **_WORKSPACE))
    link = link or create_link(actor, base_url="https://codebook.invalid/api", **_WORKSPACE)[0]
    if link.revoked_at:
        return
    version = add_suite(actor, "orders.yaml", "Orders", "Generated, for a made-up shop.")
    evaluate_once(actor, Admission(version=version, label="main"), _ROWS, {"output": "main"})
    failing = _gate(actor, version, link, _FAILING_CARD, "vouchers")
    proposal = db.session.scalar(actor.select(Proposal).filter_by(evaluation_id=failing.id, created_by=actor.name))
    if proposal is None:
        largest = find_clusters(actor, "report", failing.id).clusters[0]
        proposal = draft_proposal(actor, scope="report", scope_id=failing.id, key=largest.key)
    _gate(actor, version, link, _FIXING_CARD, "fixed")
    outcomes = [
        {
            "id": kind,
            "kind": kind,
            "factory_id": "3",
            "card_id": str(_FIXING_CARD),
            "occurred_at": now() - timedelta(days),
        }
        for kind, days in _DAYS_AGO.items()
    ]
    with transaction():
        edit_proposal(actor, proposal.id, _EDITS)
        send_proposal(actor, proposal.id, link_id=link.id, site_url="")
        record_card(proposal, _FIXING_CARD)
        for revision, status in enumerate(("queued", "in_progress", "in_review", "done"), 1):
            pull_request = "shop/checkout#412" if status == "in_review" else None
            record_update(proposal, revision=revision, status=status, pull_request=pull_request)
        record_outcomes(actor, outcomes, link.origin_key)
        revoke_link(actor, link.id)


def _gate(actor: Actor, version: SuiteVersion, link: PeerLink, card: int, column: str) -> Evaluation:
    admission = Admission(
        version=version,
        mode="release_gate",
        subject={"assistant": "checkout", "resource_id": f"card:{card}"},
        label="vouchers, fixed" if card == _FIXING_CARD else "vouchers",
        origin=Origin(link.origin_key, link.organization_id, {"app": link.app, "workspace_id": link.workspace_id}),
        context={"factory_id": 3, "workflow_id": 9},
    )
    return evaluate_once(actor, admission, _ROWS, {"output": column})
