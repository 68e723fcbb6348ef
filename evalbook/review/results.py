"""Reading online results. A reason is withheld from the moment that its trace's bodies are due."""

import time
from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import ColumnElement, Select, case, select, update

from evalbook.accounts.access import Actor
from evalbook.platform.bulk import fetch_rows
from evalbook.platform.database import changed_rows, db
from evalbook.platform.paging import Page
from evalbook.review.models import Label, OnlineResult, OnlineRule
from evalbook.rules.evidence import UNDECIDED
from evalbook.rules.values import Json, decode, encode
from evalbook.traces.listing import as_listed
from evalbook.traces.models import Trace, as_nanoseconds, as_time
from evalbook.traces.policy import policy_of
from evalbook.traces.release import ERASED
from evalbook.traces.views import SpanView

_BEING_CLEANED = "This reason is withheld while a stricter capture policy is applied to stored traces."
STATUS_GROUPS = {
    "pass": ("pass",),
    "fail": ("fail",),
    "undecided": tuple(UNDECIDED),
    "not_passed": ("fail", *UNDECIDED),
}


class TraceResult(NamedTuple):
    id: int
    rule_id: int
    trace_id: str
    started_at: datetime
    check: str
    status: str
    score: float | None
    assurance: str
    reason: str | None
    detail: Json


def _select(*conditions: ColumnElement[bool]) -> Select[OnlineResult, Trace]:
    return select(OnlineResult, Trace).join_from(OnlineResult, Trace).where(*conditions)


def _read(project_id: int, query: Select[OnlineResult, Trace]) -> list[TraceResult]:
    policy, now_ns, found = policy_of(project_id), time.time_ns(), []
    for row, trace in db.session.execute(query):
        reason, detail = decode(row.reason_json), decode(row.detail_json)
        if policy.withholds_quotes(trace, now_ns):
            reason, detail = ERASED.reason if policy.has_expired(trace, now_ns) else _BEING_CLEANED, None
        about = (row.id, row.rule_id, trace.trace_id, as_time(row.started_ns), row.check_id)
        found.append(TraceResult(*about, row.status, row.score, row.assurance, reason, detail))
    return found


def page_results(
    rule: OnlineRule,
    *,
    check: str | None = None,
    status: str | None = None,
    since: datetime | None = None,
    until: datetime | None = None,
    after: int | None = None,
    limit: int = 50,
) -> Page[TraceResult]:
    """The latest scored first. `status` is one of STATUS_GROUPS."""
    wanted = [OnlineResult.rule_id == rule.id]
    wanted += [OnlineResult.check_id == check] if check else []
    wanted += [OnlineResult.status.in_(STATUS_GROUPS[status])] if status else []
    wanted += [OnlineResult.started_ns >= as_nanoseconds(since)] if since else []
    wanted += [OnlineResult.started_ns < as_nanoseconds(until)] if until else []
    wanted += [] if after is None else [OnlineResult.id < after]
    found = _read(rule.project_id, _select(*wanted).order_by(OnlineResult.id.desc()).limit(limit + 1))
    return Page(found[:limit], found[limit - 1].id if len(found) > limit else None)


def heads_of(project_id: int, results: Sequence[TraceResult]) -> dict[str, SpanView]:
    """By trace id, the span that says what was asked and answered."""
    wanted = (Trace.project_id == project_id, Trace.trace_id.in_({result.trace_id for result in results}))
    traces = db.session.scalars(select(Trace).where(*wanted)).all()
    return {listed.trace.trace_id: listed.head for listed in as_listed(project_id, traces)}


def results_of_trace(actor: Actor, trace_id: str) -> list[tuple[OnlineRule, TraceResult]]:
    query = _select(Trace.project_id == actor.project_id, Trace.trace_id == trace_id)
    found = _read(actor.project_id, query.order_by(OnlineResult.rule_id, OnlineResult.id))
    return [(db.session.get_one(OnlineRule, result.rule_id), result) for result in found]


def listed_statuses(traces: Sequence[Trace]) -> dict[int, list[str]]:
    """By a trace's row, the status of each of its online results."""
    query = select(OnlineResult.trace_row_id, OnlineResult.status)
    statuses = defaultdict(list)
    for row_id, status in fetch_rows(query.where(OnlineResult.trace_row_id.in_([trace.id for trace in traces]))):
        statuses[row_id].append(status)
    return dict(statuses)


def erase_copies(project_id: int, trace_ids: Sequence[str]) -> None:
    """Statuses, scores and labels stay. Reasons, judges' replies and notes may quote the trace."""
    traces = select(Trace.id).where(Trace.project_id == project_id, Trace.trace_id.in_(trace_ids))
    results = update(OnlineResult).where(OnlineResult.trace_row_id.in_(traces))
    reason = case((OnlineResult.reason_json.is_not(None), encode(ERASED.reason)))
    changed_rows(results.values(reason_json=reason, detail_json=None))
    changed_rows(
        update(Label).where(Label.project_id == project_id, Label.trace_id.in_(trace_ids)).values(note_json=None)
    )
