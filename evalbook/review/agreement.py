"""How well a judge agrees with people, and what that makes of its pass rate. It never changes a verdict."""

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

from sqlalchemy import Select, func, select

from evalbook.accounts.access import Actor
from evalbook.platform.bulk import fetch_rows
from evalbook.platform.database import db
from evalbook.review.models import Label
from evalbook.review.schemas import LABELS
from evalbook.review.scopes import Scope, scope_with_key
from evalbook.review.summary import Rate
from evalbook.rules.refusal import invalid_field
from evalbook.stats.agreement import Confusion, lee_interval, rogan_gladen
from evalbook.stats.proportions import wilson

ANSWERS = (*LABELS, "undecided")


class Corrected(NamedTuple):
    """Without a rate, `reason` says why."""

    pass_rate: float | None = None
    interval: tuple[float, float] | None = None
    reason: str | None = None


@dataclass(frozen=True)
class Agreement:
    """Over every label of this judge's results in the project. `raw` is of one scope's results."""

    check: str
    judge: str
    # By the person's label and the judge's answer.
    confusion: Confusion[str]
    outside_queue: int
    raw: Rate

    @property
    def interval(self) -> tuple[float, float] | None:
        rate = self.confusion.agreement()
        return None if rate is None else wilson(rate, self.confusion.total)

    def _decided(self, label: str) -> int:
        return sum(self.confusion.cells[label, answer] for answer in LABELS)

    def recall(self, label: str) -> float | None:
        """Where the judge decided: sensitivity for `pass`, and specificity for `fail`."""
        return self.confusion.cells[label, label] / self._decided(label) if self._decided(label) else None

    @property
    def corrected(self) -> Corrected:
        sensitivity, specificity, judged = self.recall("pass"), self.recall("fail"), self.raw.total - self.raw.undecided
        if not judged:
            return Corrected(reason="The check has decided nothing here.")
        if sensitivity is None or specificity is None:
            return Corrected(reason="It takes labels of both kinds, pass and fail.")
        rates = (self.raw.counts["pass"] / judged, specificity, sensitivity)
        if (rate := rogan_gladen(*rates)) is None:
            return Corrected(reason="On these labels the check is no better than chance.")
        interval = lee_interval(
            *rates, judged=judged, labelled_fail=self._decided("fail"), labelled_pass=self._decided("pass")
        )
        if interval is None:
            return Corrected(reason="The labels are too few, or do not fit these results.")
        # Undecided results stay in the denominator, as in the raw rate.
        share = judged / self.raw.total
        return Corrected(rate * share, (interval[0] * share, interval[1] * share))


def _confusion(project_id: int, judge: str) -> tuple[Confusion[str], int]:
    keys = (Label.label, Label.status, Label.source)
    cells, outside_queue = Counter[tuple[str, str]](), 0
    counts = select(*keys, func.count()).filter_by(project_id=project_id, judge=judge).group_by(*keys)
    for label, status, source, count in fetch_rows(counts):
        cells[label, status if status in LABELS else "undecided"] += count
        outside_queue += count * (source != "queue")
    return Confusion(cells), outside_queue


def agreement_of(scope: Scope, check_id: str) -> Agreement:
    if (judge := scope.judge(check_id)) is None:
        raise invalid_field("evaluation_id", "Agreement is about a check, so give an evaluation or a rule.")
    items = scope.items(check_id).subquery()
    statuses = fetch_rows(select(items.c.status, func.count()).where(items.c.judge == judge).group_by(items.c.status))
    raw = Rate(Counter({row[0]: row[1] for row in statuses}))
    return Agreement(check_id, judge, *_confusion(scope.project_id, judge), raw)


def labelled_agreements(scope: Scope) -> list[Agreement]:
    """Of the checks whose judges have labels."""
    labels = select(Label.id).filter_by(project_id=scope.project_id).limit(1)
    labelled = [name for name in scope.checks if db.session.scalar(labels.filter_by(judge=scope.judge(name)))]
    return [agreement_of(scope, name) for name in labelled]


def select_disagreements(project_id: int, judge: str) -> Select[Label]:
    return select(Label).filter_by(project_id=project_id, judge=judge).where(Label.label != Label.status)


class LabelledJudge(NamedTuple):
    # Where it was last labelled.
    scope: Scope
    check: str
    confusion: Confusion[str]
    # Its model has changed since.
    is_void: bool


def labelled_judges(actor: Actor) -> list[LabelledJudge]:
    latest = select(func.max(Label.id)).filter_by(project_id=actor.project_id).group_by(Label.judge)
    found = []
    for label in db.session.scalars(
        select(Label).where(Label.id.in_(latest)).order_by(Label.id.desc()).limit(50)
    ).all():
        if label.judge:
            scope, confusion = scope_with_key(actor, label.scope), _confusion(actor.project_id, label.judge)[0]
            found.append(LabelledJudge(scope, label.check_id, confusion, scope.judge(label.check_id) != label.judge))
    return found
