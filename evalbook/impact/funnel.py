"""How many cards stand at each stage, now and by the time that they reached it."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Select, func, select

from evalbook.accounts.access import Actor
from evalbook.impact.meaning import DAY_US
from evalbook.impact.models import Card, CardVerdict, Outcome
from evalbook.impact.window import Window, window_of
from evalbook.platform.bulk import fetch_rows
from evalbook.platform.database import db
from evalbook.rules.values import JsonObject

STAGES = ("declared_done", "accepted", "deployed", "observed_success")
# The deployed cards that are no success, and the cards with an override.
FIGURES = (*STAGES, "window_open", "troubled", "overridden")
PERIOD_DAYS = {"day": 1, "week": 7, "four_weeks": 28}
PERIODS_SHOWN = 26
API_SOURCE = "api"
_A_MONDAY_US = 4 * DAY_US


@dataclass(frozen=True)
class Scope:
    """A project's outcomes, or only those of one source (`api` or a link's key) or one factory."""

    actor: Actor
    source: str | None = None
    factory_id: str | None = None

    @staticmethod
    def from_query(actor: Actor, query: JsonObject) -> Scope:
        return Scope(actor, query["source"], query["factory_id"])

    def of_source(self, model: type[Card | Outcome | CardVerdict]) -> list[ColumnElement[bool]]:
        origin = [model.origin_key == ("" if self.source == API_SOURCE else self.source)] if self.source else []
        return [model.project_id == self.actor.project_id, *origin]

    def of(self, model: type[Card | Outcome]) -> list[ColumnElement[bool]]:
        return [*self.of_source(model), *([model.factory_id == self.factory_id] if self.factory_id else [])]


class Figure(NamedTuple):
    holds: ColumnElement[bool]
    since_us: Any


def figures(window: Window) -> dict[str, Figure]:
    deployed, passed = Card.deployed_us.is_not(None), Card.deployed_us <= window.passed_if_begun_by_us
    clean = Card.clean_for_us.is_(None) | (Card.clean_for_us > window.length_us)
    return {
        "declared_done": Figure(Card.declared_us.is_not(None), Card.declared_us),
        "accepted": Figure(Card.accepted_us.is_not(None), Card.accepted_us),
        "deployed": Figure(deployed, Card.deployed_us),
        "observed_success": Figure(passed & clean, Card.deployed_us + window.length_us),
        "window_open": Figure(~passed & clean, Card.deployed_us),
        "troubled": Figure(Card.clean_for_us <= window.length_us, Card.deployed_us),
        "overridden": Figure(Card.overrides > 0, Card.latest_us),
    }


def funnel(scope: Scope, window: Window | None = None) -> JsonObject:
    """Each of FIGURES, or the reason why there are none. Zeros would claim that nothing was done."""
    if db.session.scalar(select(Outcome.id).where(*scope.of(Outcome)).limit(1)) is None:
        about = f" for factory {scope.factory_id}" if scope.factory_id else ""
        over = " over this link" if scope.source not in (None, API_SOURCE) else ""
        return {"available": False, "reason": f"EvalBook has received no outcomes{about}{over}."}
    window = window or window_of(scope.actor)
    counts = (func.count().filter(figure.holds).label(name) for name, figure in figures(window).items())
    row = db.session.execute(select(func.count().label("cards"), *counts).where(*scope.of(Card))).one()
    return {"available": True, "window_days": window.days} | row._asdict()


class Timeline(NamedTuple):
    """For each stage, how many of the cards that stand there reached it in each period."""

    starts_us: range
    counts: dict[str, list[int]]


def timeline(scope: Scope, window: Window, period: str) -> Timeline:
    length = PERIOD_DAYS[period] * DAY_US
    end = window.now_us - (window.now_us - _A_MONDAY_US) % length + length
    starts, counts = range(end - PERIODS_SHOWN * length, end, length), {}
    for stage in STAGES:
        holds, since_us = figures(window)[stage]
        place = ((since_us - starts[0]) // length).label("place")
        query = select(place, func.count()).where(*scope.of(Card), holds, since_us >= starts[0], since_us < end)
        found = {int(index): count for index, count in fetch_rows(query.group_by("place"))}
        counts[stage] = [found.get(index, 0) for index in range(PERIODS_SHOWN)]
    return Timeline(starts, counts)


def select_cards(
    scope: Scope, window: Window, figure: str | None = None, period_us: tuple[int, int] | None = None
) -> Select[Card]:
    """The cards behind a figure, or behind one period of it."""
    query = select(Card).where(*scope.of(Card))
    holds, since_us = figures(window)[figure] if figure else (None, Card.latest_us)
    if period_us:
        query = query.where(since_us >= period_us[0], since_us < period_us[1])
    return query if holds is None else query.where(holds)
