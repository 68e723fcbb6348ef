"""Drafting a proposal from a cluster, and editing it until it is sent."""

from datetime import timedelta

from sqlalchemy import select

from evalbook.accounts.access import Actor
from evalbook.evaluations.models import Evaluation
from evalbook.platform.database import add, db, lock, transaction
from evalbook.proposals.clusters import Clustering, find_clusters
from evalbook.proposals.failures import Cluster
from evalbook.proposals.models import Proposal
from evalbook.proposals.reproduce import reproduction_command
from evalbook.proposals.schemas import MOST_TITLE_CHARACTERS
from evalbook.proposals.symptoms import HYPOTHESES
from evalbook.reports.models import Report
from evalbook.review.summary import latest_drops
from evalbook.rules.refusal import Refusal
from evalbook.rules.times import now, rfc3339
from evalbook.rules.values import JsonObject, excerpt, visible
from evalbook.rules.verdicts import percent

MOST_EXAMPLES = 1_000
_TIME_TO_FIX, _RECENT = timedelta(days=14), timedelta(days=14)
_FIRST_BOUNDS = {
    "workflow_id": None,
    "allowed_paths": ["**"],
    "protected_paths": [],
    "max_attempts": 3,
    "budget_usd": 10,
}


def draft_proposal(actor: Actor, *, scope: str, scope_id: int, key: str, site_url: str = "") -> Proposal:
    actor.require("member", "draft a proposal")
    clustering = find_clusters(actor, scope, scope_id)
    cluster = clustering.get(key)
    evaluation_ids = sorted({one.evaluation_id for one in cluster.failures if one.evaluation_id})
    evaluation = db.session.get(Evaluation, evaluation_ids[-1]) if evaluation_ids else None
    # A proposal outlives retention and leaves the project, so it names traces and quotes none.
    may_quote = not any(one.from_trace for one in cluster.failures)
    label = cluster.label if may_quote else cluster.symptom or "Recorded traces do not pass"
    terms = _bounds(actor, clustering, evaluation) | {
        "title": " ".join(visible(f"{cluster.check}: {label}").split())[:MOST_TITLE_CHARACTERS],
        "problem": _problem(actor, clustering, cluster, label, may_quote=may_quote),
        "hypothesis": _hypothesis(cluster, may_quote=may_quote),
        "reproduction": reproduction_command(actor, clustering, cluster, evaluation, site_url),
        "deadline": rfc3339((now() + _TIME_TO_FIX).replace(second=0, microsecond=0)),
    }
    described = {
        "scope": scope,
        "scope_id": scope_id,
        "key": key,
        "label": label,
        "check": cluster.check,
        "status": cluster.status,
        "size": cluster.size,
        "example_ids": [one.key for one in cluster.examples[:MOST_EXAMPLES]],
    }
    reports = select(Report.id).where(Report.evaluation_id.in_(evaluation_ids)).order_by(Report.id)
    subject = evaluation.subject if evaluation else {"kind": "online_rule", "resource_id": f"rule:{scope_id}"}
    with transaction():
        return add(
            Proposal(
                project_id=actor.project_id,
                suite_id=clustering.suite_id,
                evaluation_id=evaluation.id if evaluation else None,
                cluster=described,
                report_ids=list(db.session.scalars(reports)),
                subject=subject,
                terms=terms,
                created_by=actor.name,
            )
        )


def _bounds(actor: Actor, clustering: Clustering, evaluation: Evaluation | None) -> JsonObject:
    """Those last sent for the suite, with what the evaluation knows better."""
    sent = actor.select(Proposal).where(Proposal.suite_id == clustering.suite_id, Proposal.sent_at.is_not(None))
    last = db.session.scalar(sent.order_by(Proposal.id.desc()).limit(1))
    bounds: JsonObject = {name: (last.terms if last else _FIRST_BOUNDS)[name] for name in _FIRST_BOUNDS}
    if evaluation:
        if type(workflow_id := (evaluation.context or {}).get("workflow_id")) is int:
            bounds["workflow_id"] = workflow_id
        configs = (check.definition.get("config") or {} for check in evaluation.suite_version.checks)
        guarded = [path for config in configs for path in config.get("protected_paths") or ()]
        bounds["protected_paths"] = list(dict.fromkeys([*guarded, *bounds["protected_paths"]]))
    return bounds


def _problem(actor: Actor, clustering: Clustering, cluster: Cluster, label: str, *, may_quote: bool) -> str:
    estimate = "about " if clustering.share_read < 1 else ""
    lines = [
        f"In {clustering.name}, {estimate}{cluster.size:,} of the {clustering.failures:,} results that did not pass "
        f"are of one kind, on the check “{cluster.check}” ({cluster.status}): {label}."
    ]
    if cluster.trend.direction != "unknown":
        lines.append(cluster.trend.sentence)
    lines += [
        f"On {drop.created_at:%d %b at %H:%M} UTC, the check's pass rate dropped from {percent(drop.earlier_rate)} "
        f"to {percent(drop.recent_rate)} of the next {drop.recent_results:,} traces."
        for rule, drop in latest_drops(actor, now() - _RECENT)
        if (clustering.scope, clustering.scope_id, cluster.check) == ("rule", rule.id, drop.check_id)
    ]
    if clustering.scope == "rule":
        lines.append("The reproduction scores these stored traces again, so a fix does not change its answer.")
    lines += ["", "Typical cases:" if may_quote else "Typical cases, whose bodies stay in EvalBook:"]
    for one in cluster.typical:
        asked = f" {excerpt(one.input, width=160)}" if one.input else ""
        lines.append(" ".join((f"- {one.key}{asked}: {one.reason}" if may_quote else f"- {one.key}").split()))
    return visible("\n".join(lines))


def _hypothesis(cluster: Cluster, *, may_quote: bool) -> str:
    if cluster.symptom:
        cause = HYPOTHESES[cluster.symptom]
    elif cluster.status == "fail":
        cause = "These cases fail the same check in a like way, so they may have one cause."
    else:
        cause = "These cases were never decided, so the cause may be in the target, the judge or the data."
    topics = f" Their inputs often mention: {', '.join(cluster.topics)}." if cluster.topics and may_quote else ""
    return visible(f"{cause}{topics} A fix makes them pass the check “{cluster.check}” and breaks no other case.")


def edit_proposal(actor: Actor, proposal_id: int, changes: JsonObject) -> Proposal:
    """`changes` is what ProposalEdit loaded."""
    actor.require("admin", "edit a proposal")
    if "deadline" in changes:
        changes = changes | {"deadline": rfc3339(changes["deadline"])}
    with transaction():
        proposal = _locked_draft(actor, proposal_id)
        proposal.terms = proposal.terms | changes
    return proposal


def discard_proposal(actor: Actor, proposal_id: int) -> None:
    actor.require("admin", "discard a proposal")
    with transaction():
        db.session.delete(_locked_draft(actor, proposal_id))


def _locked_draft(actor: Actor, proposal_id: int) -> Proposal:
    proposal = actor.get(Proposal, proposal_id)
    lock(proposal)
    if proposal.sent_at:
        raise Refusal("PROPOSAL_SENT", "This proposal was sent, so it stays as it is. Draft another.", status=409)
    return proposal


def proposals_by_cluster(actor: Actor, clustering: Clustering) -> dict[str, Proposal]:
    """The suite's recent proposals, by the key of the cluster that each came from."""
    recent = actor.select(Proposal).filter_by(suite_id=clustering.suite_id).order_by(Proposal.id.desc()).limit(100)
    return {proposal.cluster["key"]: proposal for proposal in db.session.scalars(recent).all()[::-1]}
