"""What a rule has found, and where each matching trace has got to."""

import time
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import func, select

from evalbook.accounts.access import Actor
from evalbook.platform.bulk import fetch_rows
from evalbook.platform.database import db
from evalbook.platform.settings import current_settings
from evalbook.review.matching import first_state, select_matching
from evalbook.review.models import SLOT_NS, TRACE_STATES, OnlineCount, OnlineRule, RateDrop
from evalbook.review.rules import todays_budget
from evalbook.stats.proportions import wilson
from evalbook.traces.completion import QUIET_NS
from evalbook.traces.models import Trace, as_nanoseconds, as_time
from evalbook.traces.policy import DAY_NS

# In slots: 5 and 15 minutes; 1, 3 and 6 hours; a day; a week.
_STEPS = (1, 3, 12, 36, 72, 288, 2_016)
_FEWEST_POINTS, _MOST_POINTS, _TRACES_A_POINT = 6, 48, 20
_MOST_UNSEEN = 20_000


@dataclass
class Rate:
    """As in a report, undecided results stay in the denominator."""

    counts: Counter[str] = field(default_factory=Counter)

    @property
    def total(self) -> int:
        return self.counts.total()

    @property
    def undecided(self) -> int:
        return self.total - self.counts["pass"] - self.counts["fail"]

    @property
    def pass_rate(self) -> float | None:
        return self.counts["pass"] / self.total if self.total else None

    @property
    def interval(self) -> tuple[float, float] | None:
        return wilson(self.counts["pass"] / self.total, self.total) if self.total else None


class Period(NamedTuple):
    since: datetime
    until: datetime
    rate: Rate


class CheckSummary(NamedTuple):
    id: str
    rate: Rate
    periods: list[Period]


class RuleSummary(NamedTuple):
    # `matched`, which is the sum of `incomplete` and TRACE_STATES, and each of those.
    traces: dict[str, int]
    checks: list[CheckSummary]
    drops: list[RateDrop]
    spent_today_usd: float
    no_worker: bool


def summarize(rule: OnlineRule, days: int | None = None) -> RuleSummary:
    """Of the traces that started in the last `days`, or of all."""
    since_ns = max(0, time.time_ns() - days * DAY_NS) if days else 0
    counts = select(OnlineCount.slot).filter_by(rule_id=rule.id).where(OnlineCount.slot >= since_ns // SLOT_NS)
    first, last = (
        db.session.scalar(counts.order_by(end).limit(1)) or 0 for end in (OnlineCount.slot, OnlineCount.slot.desc())
    )
    scored = db.session.scalar(
        counts.with_only_columns(func.sum(OnlineCount.number)).filter_by(check_id="", status="scored")
    )
    # A point of a trace or two would show nothing but noise.
    points = min(_MOST_POINTS, max(_FEWEST_POINTS, int(scored or 0) // _TRACES_A_POINT))
    step = next((step for step in _STEPS if last - first < step * points), -((first - last) // points))
    keys = ((OnlineCount.slot // step).label("period"), OnlineCount.check_id, OnlineCount.status)
    grouped = counts.with_only_columns(*keys, func.sum(OnlineCount.number)).group_by("period", *keys[1:])
    totals: defaultdict[str, Rate] = defaultdict(Rate)
    periods: defaultdict[str, defaultdict[int, Rate]] = defaultdict(lambda: defaultdict(Rate))
    for period, check_id, status, number in fetch_rows(grouped.order_by("period")):
        totals[check_id].counts[status] += int(number)
        periods[check_id][period].counts[status] += int(number)

    def over_time(check_id: str) -> list[Period]:
        length = step * SLOT_NS
        return [Period(as_time(n * length), as_time((n + 1) * length), rate) for n, rate in periods[check_id].items()]

    states = totals[""].counts
    has_backlog = bool(rule.past_cursor or (states["queued"] and not rule.paused))
    unseen, waiting_ns = _unseen(rule)
    states.update(unseen)
    worked_ns = as_nanoseconds(rule.worked_at)
    idle_since_ns = worked_ns if has_backlog else max(worked_ns, waiting_ns)
    drops = select(RateDrop).filter_by(rule_id=rule.id).where(RateDrop.created_at >= as_time(since_ns))
    budget = todays_budget(rule)
    return RuleSummary(
        traces={"matched": states.total()} | {state: states[state] for state in ("incomplete", *TRACE_STATES)},
        checks=[CheckSummary(check.id, totals[check.id], over_time(check.id)) for check in rule.suite_version.checks],
        drops=list(db.session.scalars(drops.order_by(RateDrop.id.desc()).limit(20))),
        spent_today_usd=budget.committed_usd if budget else 0.0,
        no_worker=time.time_ns() - idle_since_ns > current_settings().lease_seconds * 1e9,
    )


def latest_drops(actor: Actor, since: datetime) -> list[tuple[OnlineRule, RateDrop]]:
    """One for each check of a rule, newest first."""
    latest = (
        select(func.max(RateDrop.id))
        .join(OnlineRule)
        .where(OnlineRule.project_id == actor.project_id, RateDrop.created_at >= since)
        .group_by(RateDrop.rule_id, RateDrop.check_id)
        .correlate(None)
    )
    query = select(OnlineRule, RateDrop).join_from(RateDrop, OnlineRule).where(RateDrop.id.in_(latest))
    return [(rule, drop) for rule, drop in db.session.execute(query.order_by(RateDrop.id.desc()))]


def _unseen(rule: OnlineRule) -> tuple[Counter[str], int]:
    """The matching traces that no worker has looked at, and since when one of them could have been."""
    now_ns, states = time.time_ns(), Counter[str]()
    waiting_ns = now_ns
    for unseen in (
        # The sum keeps SQLite off the project's indexes, which would take it through every trace.
        (Trace.project_id + 0 == rule.project_id, Trace.complete_ns >= 0),
        (Trace.project_id == rule.project_id, Trace.completion > rule.cursor),
    ):
        query = select_matching(rule, *unseen).add_columns(Trace.complete_ns, Trace.received_ns)
        for *_, trace_id, purpose, complete_ns, received_ns in fetch_rows(query.limit(_MOST_UNSEEN)):
            due_ns = min(now_ns, received_ns + QUIET_NS) if complete_ns is None else complete_ns
            states["incomplete" if due_ns > now_ns else first_state(trace_id, purpose, rule.sample_rate)] += 1
            waiting_ns = min(waiting_ns, due_ns)
    return states, waiting_ns
