"""Applying a stricter capture policy to the spans that are stored already, newest first."""

import time

from sqlalchemy import select, update

from evalbook.platform.bulk import execute_many, fetch_rows
from evalbook.platform.database import changed_rows, db, transaction
from evalbook.traces.completion import QUIET_NS, ROOTLESS_QUIET_NS
from evalbook.traces.ingest import captured_again, sum_up
from evalbook.traces.models import SpanRow, Trace, TraceStore
from evalbook.traces.policy import CapturePolicy, lock_store, policy_of
from evalbook.traces.read import SPAN_COLUMNS
from evalbook.traces.spans import Outline

_SPANS_AT_ONCE = 1_000
# Retention may have erased the span since it was read, or a peer replaced it.
_REWRITE = (
    f"UPDATE spans SET {', '.join(f'{column.key} = ?' for column in SPAN_COLUMNS)}"
    " WHERE id = ? AND revision = ? AND bodies = ?"
)


def project_with_uncleaned_traces() -> int | None:
    return db.session.scalar(select(TraceStore.project_id).where(TraceStore.uncleaned_up_to > 0).limit(1))


def clean_some_traces(project_id: int) -> None:
    """A trace that this changes has its copies marked for erasing."""
    policy = policy_of(project_id)
    trace_rows, rows, changed = _next_traces(project_id, policy), [], set()
    stale = select(SpanRow.id, SpanRow.trace_row_id, *SPAN_COLUMNS).where(SpanRow.revision < policy.revision)
    for row in fetch_rows(stale.where(SpanRow.trace_row_id.in_(trace_rows))):
        outline, stored = captured_again(Outline._make(row[2:-4]), row[-4:], policy)
        rows.append((*outline, *stored, row.id, row.revision, row.bodies))
        if stored[3] != row.content_json:
            changed.add(row.trace_row_id)
    with transaction():
        store = lock_store(project_id)
        if (store.revision, store.uncleaned_up_to) != (policy.revision, policy.uncleaned_up_to):
            return
        execute_many(_REWRITE, rows)
        sum_up(dict.fromkeys(changed), (QUIET_NS, ROOTLESS_QUIET_NS))
        changed_rows(update(Trace).where(Trace.id.in_(changed)).values(copies_due_ns=time.time_ns()))
        store.uncleaned_up_to = trace_rows[-1] - 1 if trace_rows else 0


def _next_traces(project_id: int, policy: CapturePolicy) -> list[int]:
    # The sum keeps SQLite on the ids, instead of sorting all of the project's traces.
    waiting = (Trace.id <= policy.uncleaned_up_to, Trace.project_id + 0 == project_id)
    query = select(Trace.id, Trace.span_count).where(*waiting).order_by(Trace.id.desc()).limit(_SPANS_AT_ONCE)
    chosen, spans = [], 0
    for row_id, span_count in fetch_rows(query):
        chosen.append(row_id)
        if (spans := spans + span_count) >= _SPANS_AT_ONCE:
            break
    return chosen
