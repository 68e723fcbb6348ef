"""Whether a gate foresees what becomes of a change. They are joined by card, as a squash merge changes the hash."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from marshmallow import ValidationError
from sqlalchemy import Select, Subquery, case, func, select

from evalbook.impact.funnel import Scope
from evalbook.impact.meaning import as_microseconds, card_key
from evalbook.impact.models import SAME_CARD, Card, CardVerdict
from evalbook.impact.schemas import ForeignId
from evalbook.impact.window import Window
from evalbook.platform.bulk import fetch_rows, insert_if_absent
from evalbook.reports.models import Report
from evalbook.stats.proportions import wilson
from evalbook.suites.models import Suite

FATES = ("harmed", "held", "window_open", "not_live", "harmed_before")


def note_verdict(report: Report) -> None:
    """Runs in the transaction that issues the report."""
    evaluation = report.evaluation
    if evaluation.mode != "release_gate":
        return
    try:
        resource = ForeignId().deserialize(evaluation.subject.get("resource_id"))
    except ValidationError:
        return
    insert_if_absent(
        CardVerdict,
        evaluation_id=evaluation.id,
        project_id=evaluation.project_id,
        origin_key=evaluation.origin_key,
        card_id=card_key(resource),
        suite_id=evaluation.suite_id,
        passed=report.body["verdict"] == "pass",
        decided_us=as_microseconds(report.issued_at),
    )


@dataclass(frozen=True)
class Record:
    """What became of some changes, counted by FATES. The rate is over those whose fate is known."""

    counts: Counter[str]

    @property
    def known(self) -> int:
        return self.counts["harmed"] + self.counts["held"]

    @property
    def rate(self) -> float | None:
        return self.counts["harmed"] / self.known if self.known else None

    @property
    def interval(self) -> tuple[float, float] | None:
        return None if self.rate is None else wilson(self.rate, self.known)


@dataclass(frozen=True)
class Prediction:
    suite_id: int
    suite_name: str
    passed: Record
    not_passed: Record

    @property
    def conclusion(self) -> str:
        """A difference is claimed only where the two intervals do not overlap."""
        passed, others = self.passed.interval, self.not_passed.interval
        if not (passed and others):
            return "nothing_to_compare"
        return "predicts" if passed[1] < others[0] else "misleads" if others[1] < passed[0] else "no_clear_difference"


def predictions(scope: Scope, window: Window) -> list[Prediction]:
    changes = _changes(scope, window)
    groups = (Suite.name, Suite.id, changes.c.passed, changes.c.fate)
    query = select(*groups, func.count()).join_from(changes, Suite, Suite.id == changes.c.suite_id)
    suites: dict[tuple[str, int], tuple[Counter[str], Counter[str]]] = defaultdict(lambda: (Counter(), Counter()))
    for name, suite_id, passed, fate, count in fetch_rows(query.where(changes.c.rank == 1).group_by(*groups)):
        suites[name, suite_id][0 if passed else 1][fate] = count
    return [Prediction(key[1], key[0], *map(Record, suites[key])) for key in sorted(suites)]


def select_gated_cards(scope: Scope, window: Window, suite_id: int, passed: bool, fate: str | None) -> Select[Card]:
    changes = _changes(scope, window)
    wanted = select(changes.c.card).filter_by(rank=1, suite_id=suite_id, passed=passed)
    return select(Card).where(Card.id.in_(wanted.filter_by(fate=fate) if fate else wanted))


def _changes(scope: Scope, window: Window) -> Subquery:
    """Rank 1 is the verdict that a suite answers for: its last before the change shipped, else before it did harm."""
    decided = CardVerdict.decided_us
    fate = case(
        (Card.harmed_us >= decided, "harmed"),
        (Card.harmed_us.is_not(None), "harmed_before"),
        (Card.watched_us <= window.passed_if_begun_by_us, "held"),
        (Card.watched_us.is_not(None), "window_open"),
        else_="not_live",
    )
    rank = func.row_number().over(
        partition_by=(CardVerdict.suite_id, CardVerdict.origin_key, CardVerdict.card_id),
        order_by=(
            case((decided <= Card.shipped_us, 0), (decided <= Card.harmed_us, 1), else_=2),
            CardVerdict.evaluation_id.desc(),
        ),
    )
    query = select(
        CardVerdict.suite_id, CardVerdict.passed, Card.id.label("card"), fate.label("fate"), rank.label("rank")
    )
    # A change of which no outcome has been heard has no card to open, and is left out.
    return (
        query.join_from(CardVerdict, Card, SAME_CARD).where(*scope.of_source(CardVerdict), *scope.of(Card)).subquery()
    )
