"""What became of a proposal: the peer's updates, and what a later evaluation shows."""

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

from sqlalchemy import Text, distinct, func, select, type_coerce
from sqlalchemy.orm import aliased

from evalbook.evaluations.models import Case, CaseResult, Evaluation
from evalbook.impact.meaning import card_key
from evalbook.platform.bulk import fetch_rows, insert_if_absent
from evalbook.platform.database import db, transaction
from evalbook.proposals.clusters import select_history
from evalbook.proposals.models import Proposal, ProposalUpdate
from evalbook.proposals.trends import results_of
from evalbook.reports.sides import fingerprints_of
from evalbook.rules.digests import digest_of
from evalbook.rules.values import Json, as_text, encode

_LATEST_EVALUATIONS, _BROKEN_SHOWN = 200, 10


def record_update(proposal: Proposal, *, revision: int, status: str, pull_request: Json = None) -> bool:
    """Whether it is new."""
    digest = digest_of(encode([status, pull_request]).encode())
    said = {"revision": revision, "digest": digest, "status": status, "pull_request": pull_request}
    with transaction():
        return insert_if_absent(ProposalUpdate, proposal_id=proposal.id, **said)


class CardName(NamedTuple):
    """Each link numbers its own cards, so an id alone names none."""

    origin_key: str
    card_id: str


class BrokenCase(NamedTuple):
    example_id: str
    check: str
    case_id: int


@dataclass(frozen=True)
class FollowUp:
    """The cluster's examples in a later evaluation. One that was not decided there is never counted as fixed."""

    evaluation: Evaluation
    examples: int
    passing: int
    failing: int
    undecided: int
    # Examples with a check that passed when the proposal was drafted, and does not now.
    broken: int
    broken_cases: list[BrokenCase]
    # Why a pass may not mean a fix.
    caveats: list[str]


def follow_up(proposal: Proposal, card: CardName | None) -> FollowUp | None:
    later = _later_evaluation(proposal, card)
    if later is None:
        return None
    check, keys = proposal.cluster["check"], proposal.cluster["example_ids"]
    outcomes = Counter(results_of(later.id, keys, [check]).values())
    before = db.session.get(Evaluation, proposal.evaluation_id) if proposal.evaluation_id else None
    if not (before or outcomes):
        return None
    broken, broken_cases = _broken(before, later) if before else (0, [])
    undecided = len(keys) - outcomes["pass"] - outcomes["fail"]
    caveats = _caveats(before, later, check) if before else []
    if card and not _is_of_card(later, card):
        caveats.append(
            "The proposal's link did not ask for this evaluation about its card, so it may be of other work."
        )
    return FollowUp(later, len(keys), outcomes["pass"], outcomes["fail"], undecided, broken, broken_cases, caveats)


def _later_evaluation(proposal: Proposal, card: CardName | None) -> Evaluation | None:
    """The latest of the proposal's own card, or failing that the suite's latest."""
    if proposal.suite_id is None:
        return None
    since = (
        Evaluation.id > proposal.evaluation_id
        if proposal.evaluation_id
        else Evaluation.created_at > proposal.created_at
    )
    later = select_history(proposal.suite_id).where(since)
    if card:
        # Only a sieve, which keeps the card's evaluation in reach however many others follow it.
        mentions = type_coerce(Evaluation.subject, Text).contains(encode(card.card_id)[1:-1], autoescape=True)
        likely = later.filter_by(origin_key=card.origin_key).where(mentions).limit(_LATEST_EVALUATIONS)
        if own := next((one for one in db.session.scalars(likely).all() if _is_of_card(one, card)), None):
            return own
    return db.session.scalar(later.limit(1))


def _is_of_card(evaluation: Evaluation, card: CardName) -> bool:
    return (evaluation.origin_key, card_key(as_text(evaluation.subject.get("resource_id", "")))) == card


def _broken(before: Evaluation, later: Evaluation) -> tuple[int, list[BrokenCase]]:
    old_case, old_result = aliased(Case), aliased(CaseResult)
    earlier = select(old_case.id).join(old_result, old_result.case_id == old_case.id)
    earlier = earlier.where(old_case.evaluation_id == before.id, old_result.check_id == CaseResult.check_id)
    earlier = earlier.where(old_case.kind == Case.kind, old_case.key == Case.key)
    broken = select(Case.key, CaseResult.check_id, func.min(Case.id)).join_from(Case, CaseResult)
    broken = broken.where(Case.evaluation_id == later.id, Case.state.in_(("fail", "undecided")))
    broken = broken.where(
        CaseResult.status != "pass", earlier.exists(), ~earlier.where(old_result.status != "pass").exists()
    )
    count = db.session.scalars(broken.with_only_columns(func.count(distinct(Case.key)))).one()
    first = broken.group_by(Case.key, CaseResult.check_id).order_by(func.min(Case.id), CaseResult.check_id)
    return count, [BrokenCase(*row) for row in fetch_rows(first.limit(_BROKEN_SHOWN))] if count else []


def _caveats(before: Evaluation, later: Evaluation, check: str) -> list[str]:
    old, new = fingerprints_of(before), fingerprints_of(later)
    datasets = {(one := side.suite_version.dataset_version) and one.digest for side in (before, later)}
    found = {
        "The check has changed since, so it may pass what it once failed.": old.get(check) != new.get(check),
        "The suite has lost a check since, so what that check would catch is not seen.": old.keys() - new.keys(),
        "The dataset has changed since, so an example may not be the same.": len(datasets) > 1,
        "It has fewer repeats, so a failure that comes and goes may not show.": later.repeats < before.repeats,
    }
    return [caveat for caveat, applies in found.items() if applies]
