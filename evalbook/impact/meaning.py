"""What a card's outcomes mean. It depends on which events there are, never on the order in which they arrived."""

from collections import Counter
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

WITHDRAWAL = "report_withdrawn"
OVERRIDE = "human_override"
# Also the order of events at one instant: what undoes comes after what it undoes, so a tie never flatters.
KINDS = (
    *("card_finished", "pr_merged", "deployed", "pr_closed", "card_dropped", "reopened"),
    *("pr_reverted", "rolled_back", "production_issue", OVERRIDE, WITHDRAWAL),
)
HARM = ("pr_reverted", "production_issue")
DAY_US = 86_400_000_000
_RANK = {kind: rank for rank, kind in enumerate(KINDS)}
_EPOCH, _MICROSECOND = datetime(1970, 1, 1, tzinfo=UTC), timedelta(microseconds=1)


def as_microseconds(moment: datetime) -> int:
    return (moment - _EPOCH) // _MICROSECOND


def as_moment(microseconds: int) -> datetime:
    return _EPOCH + microseconds * _MICROSECOND


def card_key(name: str) -> str:
    """A subject calls card 880 `card:880`, and an outcome calls it `880`."""
    return name.removeprefix("card:") or name


class Event(NamedTuple):
    outcome_id: str
    kind: str
    occurred_us: int
    factory_id: str | None
    commit_sha: str | None
    withdrawn: bool


class CardState(NamedTuple):
    """The derived columns of a Card. None depends on the clock or on the project's window."""

    factory_id: str | None
    declared_us: int | None
    accepted_us: int | None
    deployed_us: int | None
    clean_for_us: int | None
    shipped_us: int | None
    harmed_us: int | None
    watched_us: int | None
    overrides: int
    latest_us: int


def position_of(occurred_us: int, kind: str, outcome_id: str) -> tuple[int, int, str]:
    return occurred_us, _RANK.get(kind, len(KINDS)), outcome_id


def card_state(events: Iterable[Event]) -> CardState:
    """`events` are all those of one card, and there is at least one."""
    every = sorted(events, key=lambda event: position_of(event.occurred_us, event.kind, event.outcome_id))
    counted = [event for event in every if not event.withdrawn and event.kind in _RANK]
    declared = _standing(counted, "card_finished", "card_dropped", "reopened")
    accepted = _standing(counted, "pr_merged", "pr_reverted")
    deployed = _standing(counted, "deployed", "rolled_back")
    harmed = next((event.occurred_us for event in counted if event.kind in HARM), None)
    before_harm = [event for event in counted if harmed is None or event.occurred_us <= harmed]
    shipped = _standing(before_harm, "pr_merged")
    was_deployed = any(event.kind in ("deployed", "rolled_back") for event in counted)
    return CardState(
        factory_id=next((event.factory_id for event in reversed(every + counted) if event.factory_id), None),
        declared_us=declared,
        accepted_us=accepted,
        deployed_us=deployed,
        clean_for_us=None if deployed is None else _clean_for(counted, deployed),
        shipped_us=_standing(before_harm, "deployed") if shipped is None else shipped,
        harmed_us=harmed,
        watched_us=deployed if was_deployed else accepted,
        overrides=sum(event.kind == OVERRIDE for event in counted),
        latest_us=every[-1].occurred_us,
    )


def _standing(events: list[Event], kind: str, *undone_by: str) -> int | None:
    """When `kind` last happened, unless it has been undone since."""
    last = next((event for event in reversed(events) if event.kind == kind or event.kind in undone_by), None)
    return last.occurred_us if last and last.kind == kind else None


def _clean_for(events: list[Event], deployed_us: int) -> int | None:
    """The time from the last deploy to the trouble that spoils it. Negative where that trouble came first."""
    earlier = [event for event in events if event.occurred_us <= deployed_us]
    if (reverted_us := _standing(earlier, "pr_reverted", "pr_merged")) is not None:
        return reverted_us - deployed_us
    *before, last = (event for event in earlier if event.kind in ("deployed", "rolled_back"))
    # Deploying the same commit again fixes nothing, so it does not wipe out what that commit has done.
    live_since = deployed_us
    for event in reversed(before):
        if event.kind == "rolled_back" or not last.commit_sha or event.commit_sha != last.commit_sha:
            break
        live_since = event.occurred_us
    trouble = (event for event in events if event.kind in (*HARM, "reopened") and event.occurred_us >= live_since)
    return next((event.occurred_us - deployed_us for event in trouble), None)


def withdrawn_ids(targets: Mapping[str, str]) -> set[str]:
    """The outcomes that are taken back, given each withdrawal's target. One that is itself withdrawn takes none.

    Withdrawals that only name each other in a ring are never reached, and touch nothing outside it.
    """
    undecided_over = Counter(targets.values())
    decided = [withdrawal for withdrawal in targets if not undecided_over[withdrawal]]
    withdrawn: set[str] = set()
    while decided:
        withdrawal = decided.pop()
        target = targets[withdrawal]
        if withdrawal not in withdrawn:
            withdrawn.add(target)
        undecided_over[target] -= 1
        if not undecided_over[target] and target in targets:
            decided.append(target)
    return withdrawn
