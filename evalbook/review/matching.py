"""Which traces a rule takes."""

import hashlib
from collections import Counter
from typing import Any

from sqlalchemy import ColumnElement, Select, select

from evalbook.platform.bulk import execute_many, fetch_rows, insert_rows
from evalbook.review.lease import RuleLease
from evalbook.review.models import SLOT_NS, OnlineRule, OnlineTrace
from evalbook.traces.completion import latest_completion
from evalbook.traces.listing import TraceFilter
from evalbook.traces.models import Trace

# Changes to OnlineCount, by slot, check id and status.
Counts = Counter[tuple[int, str, str]]
_STRETCH = 2_000
_ADD_COUNT = (
    "INSERT INTO online_counts (rule_id, slot, check_id, status, number) VALUES (?, ?, ?, ?, ?)"
    " ON CONFLICT (rule_id, slot, check_id, status) DO UPDATE SET number = online_counts.number + excluded.number"
)


def add_counts(rule_id: int, counts: Counts) -> None:
    execute_many(_ADD_COUNT, [(rule_id, *key, number) for key, number in counts.items()])


def first_state(trace_id: str, purpose: str | None, sample_rate: float) -> str:
    """Sampling depends on the id alone, so a higher rate takes all that a lower one does."""
    if purpose == "evaluation":
        return "skipped"
    place = int.from_bytes(hashlib.sha256(trace_id.encode()).digest()[:6]) / 2**48
    return "queued" if place < sample_rate else "sampled_out"


def select_matching(rule: OnlineRule, *conditions: ColumnElement[bool]) -> Select[*tuple[Any, ...]]:
    traces = select(Trace.id, Trace.completion, Trace.started_ns, Trace.trace_id, Trace.purpose)
    return traces.where(*conditions, *TraceFilter(**rule.filter).conditions())


def match_traces(lease: RuleLease, rule: OnlineRule) -> None:
    """Sort one stretch of new traces, and one of past ones, into their first states."""
    start, end = rule.cursor, min(latest_completion(rule.project_id), rule.cursor + _STRETCH)
    past_end, since_ns = rule.past_cursor, rule.past_since_ns
    if start >= end and not past_end:
        return
    past_start, own = max(0, past_end - _STRETCH), Trace.project_id == rule.project_id
    taken = select(OnlineTrace.state).filter_by(rule_id=rule.id, trace_row_id=Trace.id).scalar_subquery()
    # The sum keeps SQLite off the index of start times.
    past = (Trace.completion.between(past_start + 1, past_end), Trace.started_ns + 0 >= since_ns, taken.is_(None))
    found = [
        *fetch_rows(select_matching(rule, own, Trace.completion.between(start + 1, end))),
        *fetch_rows(select_matching(rule, own, *past)),
    ]
    rule_id, sample_rate = rule.id, rule.sample_rate
    rows = [(rule_id, row[0], row[1], row[2], first_state(row[3], row[4], sample_rate)) for row in found]
    with lease.writing() as rule:
        insert_rows(OnlineTrace, ("rule_id", "trace_row_id", "completion", "started_ns", "state"), rows)
        add_counts(rule_id, Counter((row[3] // SLOT_NS, "", row[4]) for row in rows))
        rule.cursor = end
        # Unless another run was asked for meanwhile.
        if (rule.past_cursor, rule.past_since_ns) == (past_end, since_ns):
            rule.past_cursor = past_start
