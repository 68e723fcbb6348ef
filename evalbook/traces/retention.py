"""Erasing spans' bodies when their time is up. Their copies are evaluations' and other components' to erase."""

import time
from collections.abc import Sequence

from sqlalchemy import BigInteger, ColumnElement, cast, select, update

from evalbook.platform.bulk import chunks, execute_many, fetch_rows
from evalbook.platform.database import changed_rows, db, transaction
from evalbook.rules.values import decode, encode
from evalbook.traces.models import SpanRow, Trace, TraceStore
from evalbook.traces.policy import DAY_NS, lock_store, policy_of
from evalbook.traces.redaction import without_bodies

TRACES_AT_ONCE = 100
_ERASE = "UPDATE spans SET bodies = 'none', redacted_json = NULL, content_json = ?, revision = ? WHERE id = ?"


def _past_retention(now_ns: int) -> list[ColumnElement[bool]]:
    oldest_kept = now_ns - cast(TraceStore.retention_days * DAY_NS, BigInteger)
    return [Trace.project_id == TraceStore.project_id, Trace.erased_ns.is_(None), Trace.received_ns <= oldest_kept]


def _past_senders_limit(now_ns: int) -> list[ColumnElement[bool]]:
    return [Trace.expires_ns <= now_ns, Trace.erased_ns.is_(None)]


def project_with_expired_traces() -> int | None:
    now_ns = time.time_ns()
    oldest = select(Trace.id).where(*_past_retention(now_ns)).order_by(Trace.received_ns).limit(1).scalar_subquery()
    by_retention = select(TraceStore.project_id).where(oldest.is_not(None))
    by_sender = select(Trace.project_id).where(*_past_senders_limit(now_ns)).order_by(Trace.expires_ns)
    return db.session.scalar(by_sender.limit(1)) or db.session.scalar(by_retention.limit(1))


def mark_expired_traces(project_id: int) -> None:
    """From here on a late span's bodies are dropped, and what is stored waits for `erase_spans`."""
    with transaction():
        lock_store(project_id)
        now_ns = time.time_ns()
        # The sum keeps SQLite off the project's indexes, which would take it through every trace.
        by_sender = [*_past_senders_limit(now_ns), Trace.project_id + 0 == project_id]
        for due in (by_sender, [*_past_retention(now_ns), TraceStore.project_id == project_id]):
            ids = db.session.scalars(select(Trace.id).where(*due).limit(10 * TRACES_AT_ONCE)).all()
            changed_rows(update(Trace).where(Trace.id.in_(ids)).values(erased_ns=now_ns, copies_due_ns=now_ns))


def traces_to_erase(limit: int = TRACES_AT_ONCE) -> tuple[int, list[str]] | None:
    """A project and some of its expired or newly cleaned traces whose old bodies may still be somewhere."""
    due = select(Trace.project_id, Trace.trace_id).where(Trace.copies_due_ns <= time.time_ns())
    rows = fetch_rows(due.order_by(Trace.copies_due_ns).limit(limit))
    return (rows[0][0], [row[1] for row in rows if row[0] == rows[0][0]]) if rows else None


def traces_being_erased(project_id: int) -> ColumnElement[bool]:
    return Trace.copies_due_ns.is_not(None) & (Trace.project_id + 0 == project_id)


def erase_spans(project_id: int, trace_ids: Sequence[str]) -> None:
    expired = select(Trace.id).where(_named(project_id, trace_ids), Trace.erased_ns.is_not(None))
    with_bodies = select(SpanRow.id).where(SpanRow.trace_row_id.in_(expired), SpanRow.bodies != "none")
    # About 500 spans to a transaction.
    for ids in chunks(db.session.scalars(with_bodies).all(), lambda _: 16_000):
        rows = fetch_rows(select(SpanRow.content_json, SpanRow.revision, SpanRow.id).where(SpanRow.id.in_(ids)))
        erased = [(encode(without_bodies(decode(content_json))), *rest) for content_json, *rest in rows]
        with transaction():
            execute_many(_ERASE, erased)


def put_off_copies(project_id: int, trace_ids: Sequence[str], due_ns: int) -> None:
    with transaction():
        lock_store(project_id)
        changed_rows(update(Trace).where(_named(project_id, trace_ids)).values(copies_due_ns=due_ns))


def finish_copies(project_id: int, trace_ids: Sequence[str], due_ns: int) -> None:
    """Except for a trace that has fallen due anew since it was put off until `due_ns`."""
    with transaction():
        lock_store(project_id)
        unchanged = update(Trace).where(_named(project_id, trace_ids), Trace.copies_due_ns + 0 == due_ns)
        changed_rows(unchanged.values(copies_due_ns=None))


def expired_among(project_id: int, trace_ids: Sequence[str]) -> set[str]:
    """For a transaction that stores copies of bodies: the others cannot be erased before it has committed."""
    lock_store(project_id)
    policy, now_ns = policy_of(project_id), time.time_ns()
    traces = db.session.scalars(select(Trace).where(_named(project_id, trace_ids)))
    return {trace.trace_id for trace in traces if policy.has_expired(trace, now_ns)}


def _named(project_id: int, trace_ids: Sequence[str]) -> ColumnElement[bool]:
    return (Trace.project_id == project_id) & Trace.trace_id.in_(trace_ids)
