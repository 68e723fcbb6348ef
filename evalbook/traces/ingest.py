"""Storing spans, whichever door they came through. The policy is applied before anything is written."""

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import delete, select, update

from evalbook.accounts.access import Actor
from evalbook.platform.bulk import chunks, execute_many, fetch_rows, insert_rows
from evalbook.platform.database import add, changed_rows, db, transaction
from evalbook.rules.values import decode, encode
from evalbook.traces.completion import QUIET_NS, ROOTLESS_QUIET_NS
from evalbook.traces.conventions import outline_of
from evalbook.traces.models import SpanBatch, SpanRow, Trace, as_nanoseconds
from evalbook.traces.policy import BODIES, CapturePolicy, lock_store, policy_of
from evalbook.traces.redaction import capture, without_bodies
from evalbook.traces.spans import Malformed, Outline, Span
from evalbook.traces.tree import in_tree_order, usage_of

OUTLINE_COLUMNS = [getattr(SpanRow, name) for name in Outline._fields]
_SPAN_COLUMNS = ("trace_row_id", "batch_id", *Outline._fields, "revision", "bodies", "redacted_json", "content_json")
_NO_SPANS = {
    "head_span_id": "",
    "has_root": 0,
    "name": "",
    "status": "unset",
    "purpose": None,
    "started_ns": 0,
    "ended_ns": 0,
    "span_count": 0,
    "error_count": 0,
    "models": "[]",
    "usage": encode(usage_of([])),
}
_SUM_UP = (
    f"UPDATE traces SET {', '.join(f'{name} = ?' for name in _NO_SPANS)},"
    " complete_ns = CASE WHEN completion IS NULL THEN ? END WHERE id = ?"
)


@dataclass
class Receipt:
    accepted: int = 0
    rejected: int = 0
    # What was wrong with the first span that was rejected.
    problem: str | None = None
    duplicate: bool = False
    # In the order of their first spans.
    trace_ids: dict[str, None] = field(default_factory=dict)


# A span's columns from `revision` on.
Stored = tuple[int, str, str | None, str]


class _Ready(NamedTuple):
    trace_id: str
    outline: Outline
    stored: Stored

    def size(self) -> int:
        return len(self.stored[3])


def ingest_spans(actor: Actor, spans: Iterable[Span | Malformed], *, whole: bool = False) -> Receipt:
    """A span that is already stored stays as it is. The traces of a `whole` delivery wait for no root."""
    actor.require("member", "send traces")
    receipt, policy = Receipt(), policy_of(actor.project_id)
    quiet = (QUIET_NS, QUIET_NS if whole else ROOTLESS_QUIET_NS)
    for chunk in chunks(_captured(spans, policy, receipt), _Ready.size):
        with transaction():
            lock_store(actor.project_id)
            traces = _trace_rows(actor.project_id, chunk)
            _insert(chunk, traces, None, policy_of(actor.project_id))
            sum_up({trace.id: trace.span_count for trace in traces.values()}, quiet)
    _count_refusals(actor.project_id, receipt)
    return receipt


def ingest_batch(
    actor: Actor,
    spans: Iterable[Span | Malformed],
    *,
    origin_key: str,
    name: str,
    version: int,
    bodies_expire_at: datetime | None,
) -> Receipt:
    """A peer's batch holds whole traces. It replaces its lower versions, and gives way to its higher ones."""
    actor.require("member", "send traces")
    receipt, policy = Receipt(), policy_of(actor.project_id)
    expires_ns = as_nanoseconds(bodies_expire_at) if bodies_expire_at else None
    if expires_ns is not None and expires_ns <= time.time_ns():
        policy = CapturePolicy("none", policy.patterns, revision=policy.revision)
    ready = list(_captured(spans, policy, receipt))
    identity = {"project_id": actor.project_id, "origin_key": origin_key, "name": name}
    with transaction():
        lock_store(actor.project_id)
        batch = db.session.scalar(select(SpanBatch).filter_by(**identity))
        if batch and batch.version >= version:
            return Receipt(duplicate=True)
        batch = batch or add(SpanBatch(**identity, version=version))
        batch.version = version
        replaced = delete(SpanRow).filter_by(batch_id=batch.id).returning(SpanRow.trace_row_id)
        earlier = set(db.session.scalars(replaced))
        named = update(Trace).where(Trace.project_id == actor.project_id, Trace.trace_id.in_(receipt.trace_ids))
        # What the lower version said of the bodies no longer holds. The project's own retention still does.
        changed_rows(named.where(Trace.id.in_(earlier)).values(erased_ns=None, expires_ns=None))
        traces = _trace_rows(actor.project_id, ready)
        _insert(ready, traces, batch.id, policy_of(actor.project_id))
        if expires_ns is not None:
            later = Trace.expires_ns.is_(None) | (Trace.expires_ns > expires_ns)
            changed_rows(named.where(later).values(expires_ns=expires_ns))
        sum_up(dict.fromkeys(earlier | {trace.id for trace in traces.values()}), (0, 0))
        _count_refusals(actor.project_id, receipt)
    return receipt


def _captured(spans: Iterable[Span | Malformed], policy: CapturePolicy, receipt: Receipt) -> Iterator[_Ready]:
    for number, span in enumerate(spans, 1):
        try:
            if isinstance(span, Malformed):
                raise ValueError(span)
            content, content_json, redacted = capture(span.content, policy.bodies, policy.patterns)
        except (ValueError, RecursionError) as problem:
            cause = "it is nested too deeply" if isinstance(problem, RecursionError) else problem
            receipt.rejected += 1
            receipt.problem = receipt.problem or f"Span {number:,} was refused, because {cause}."
            continue
        receipt.accepted += 1
        receipt.trace_ids[span.trace_id] = None
        stored = (policy.revision, policy.bodies, encode(redacted) if redacted else None, content_json)
        yield _Ready(span.trace_id, outline_of(span, content), stored)


def captured_again(outline: Outline, stored: Stored, policy: CapturePolicy) -> tuple[Outline, Stored]:
    """A span that an earlier policy has been through, after this one too."""
    _, bodies, redacted_json, content_json = stored
    content, content_json, places = capture(decode(content_json), policy.bodies, policy.patterns)
    redacted = decode(redacted_json) or []
    redacted += [place for place in places if place not in redacted]
    bodies = min(bodies, policy.bodies, key=BODIES.index)
    return outline_of(outline, content), (policy.revision, bodies, encode(redacted) if redacted else None, content_json)


def _trace_rows(project_id: int, spans: list[_Ready]) -> dict[str, Any]:
    trace_ids, now_ns = list(dict.fromkeys(span.trace_id for span in spans)), time.time_ns()
    rows = [(project_id, trace_id, now_ns, *_NO_SPANS.values()) for trace_id in trace_ids]
    insert_rows(Trace, ("project_id", "trace_id", "received_ns", *_NO_SPANS), rows)
    query = select(Trace.trace_id, Trace.id, Trace.span_count, Trace.erased_ns).filter_by(project_id=project_id)
    return {row[0]: row for row in fetch_rows(query.where(Trace.trace_id.in_(trace_ids)))}


def _insert(spans: list[_Ready], traces: dict[str, Any], batch_id: int | None, policy: CapturePolicy) -> None:
    rows = []
    for trace_id, outline, stored in spans:
        _, trace_row_id, _, erased_ns = traces[trace_id]
        if stored[0] != policy.revision:
            # The policy changed while these spans were being read.
            outline, stored = captured_again(outline, stored, policy)
        if erased_ns is not None:
            # Nothing would erase a latecomer's bodies again.
            stored = (stored[0], "none", None, encode(without_bodies(decode(stored[3]))))
        rows.append((trace_row_id, batch_id, *outline, *stored))
    insert_rows(SpanRow, _SPAN_COLUMNS, rows)


def sum_up(spans_before: dict[int, int | None], quiet_ns: tuple[int, int]) -> None:
    """`quiet_ns` is how long a trace waits for more spans, with its root and without."""
    outlines: defaultdict[int, list[Outline]] = defaultdict(list)
    for row in fetch_rows(select(*OUTLINE_COLUMNS, SpanRow.trace_row_id).where(SpanRow.trace_row_id.in_(spans_before))):
        outlines[row[-1]].append(Outline._make(row[:-1]))
    now_ns, rows = time.time_ns(), []
    for trace_row_id, before in spans_before.items():
        if len(outlines[trace_row_id]) != before:
            summary = _summary(outlines[trace_row_id]) if outlines[trace_row_id] else _NO_SPANS
            rows.append((*summary.values(), now_ns + quiet_ns[not summary["has_root"]], trace_row_id))
    execute_many(_SUM_UP, rows)


def _summary(outlines: list[Outline]) -> dict[str, Any]:
    nodes = in_tree_order(outlines)
    head = nodes[0].outline
    return _NO_SPANS | {
        "head_span_id": head.span_id,
        "has_root": int(head.parent_span_id is None),
        "name": head.name,
        "status": head.status,
        "purpose": head.purpose,
        "started_ns": min(outline.started_ns for outline in outlines),
        "ended_ns": max(outline.ended_ns for outline in outlines),
        "span_count": len(outlines),
        "error_count": sum(outline.status == "error" for outline in outlines),
        "models": encode(sorted({outline.model for outline in outlines if outline.model})),
        "usage": encode(usage_of(nodes)),
    }


def _count_refusals(project_id: int, receipt: Receipt) -> None:
    if receipt.rejected:
        with transaction():
            store = lock_store(project_id)
            store.refused_spans += receipt.rejected
            store.last_refusal = receipt.problem
