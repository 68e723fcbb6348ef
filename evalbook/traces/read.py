"""Reading traces and spans, as today's capture policy lets them be seen."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from sqlalchemy import select

from evalbook.accounts.access import Actor
from evalbook.platform.bulk import CHUNK_CHARACTERS, chunks, fetch_rows
from evalbook.platform.database import db
from evalbook.rules.refusal import not_found
from evalbook.rules.values import decode
from evalbook.traces.conventions import outline_of
from evalbook.traces.ingest import OUTLINE_COLUMNS
from evalbook.traces.models import SpanRow, Trace
from evalbook.traces.policy import CapturePolicy, policy_of
from evalbook.traces.redaction import capture, without_bodies
from evalbook.traces.spans import Outline, is_id, normal_id
from evalbook.traces.tree import Tokens, in_tree_order, own_amounts
from evalbook.traces.views import STRICTEST_FIRST, SpanView, TraceView

_SPANS_AT_ONCE = 2_000
SPAN_COLUMNS = (*OUTLINE_COLUMNS, SpanRow.revision, SpanRow.bodies, SpanRow.redacted_json, SpanRow.content_json)


def span_view(row: Sequence[Any], policy: CapturePolicy, *, expired: bool) -> SpanView:
    """From SPAN_COLUMNS. A policy that has been tightened since is applied on the way out."""
    *outline, revision, bodies, redacted_json, content_json = row
    view = SpanView(Outline._make(outline), decode(content_json), bodies, decode(redacted_json) or [])
    if expired:
        view.content, view.bodies, view.redacted = without_bodies(view.content), "erased", []
    if revision != policy.revision and policy.bodies != "full":
        view.content, _, redacted = capture(view.content, policy.bodies, policy.patterns)
        view.redacted += [place for place in redacted if place not in view.redacted]
        view.bodies = min(view.bodies, policy.bodies, key=STRICTEST_FIRST.index)
        view.outline = outline_of(view.outline, view.content)
    return view


def find_trace(project_id: int, trace_id: str) -> Trace | None:
    if not is_id(trace_id):
        return None
    named = select(Trace).filter_by(project_id=project_id, trace_id=normal_id(trace_id))
    return db.session.scalar(named.where(Trace.span_count > 0).execution_options(populate_existing=True))


def load_trace(project_id: int, trace_id: str, policy: CapturePolicy) -> TraceView | None:
    return next(load_traces(project_id, [trace_id], policy))


def load_traces(project_id: int, trace_ids: Sequence[str], policy: CapturePolicy) -> Iterator[TraceView | None]:
    """In order, and None for one that has not arrived. Only a few are in memory at a time."""
    names = [normal_id(trace_id) if is_id(trace_id) else "" for trace_id in trace_ids]
    named = select(Trace).where(Trace.project_id == project_id, Trace.trace_id.in_(names))
    traces = {trace.trace_id: trace for trace in db.session.scalars(named.execution_options(populate_existing=True))}
    weight = CHUNK_CHARACTERS // _SPANS_AT_ONCE
    for chunk in chunks(map(traces.get, names), lambda trace: trace.span_count * weight if trace else 0):
        wanted, rows = [trace.id for trace in chunk if trace], defaultdict(list)
        for row in fetch_rows(select(SpanRow.trace_row_id, *SPAN_COLUMNS).where(SpanRow.trace_row_id.in_(wanted))):
            rows[row[0]].append(row[1:])
        yield from (_view(trace, rows[trace.id], policy) if trace and trace.id in rows else None for trace in chunk)


def _view(trace: Trace, rows: Sequence[Sequence[Any]], policy: CapturePolicy) -> TraceView:
    expired = policy.has_expired(trace, time.time_ns())
    views = {row[0]: span_view(row, policy, expired=expired) for row in rows}
    nodes = in_tree_order(view.outline for view in views.values())
    for node in nodes:
        views[node.outline.span_id].depth = node.depth
    return TraceView(trace, [views[node.outline.span_id] for node in nodes])


def get_trace(actor: Actor, trace_id: str) -> TraceView:
    view = load_trace(actor.project_id, trace_id, policy_of(actor.project_id))
    if view is None:
        raise not_found("trace")
    own = own_amounts(in_tree_order(span.outline for span in view.spans))
    for span in view.spans:
        if amounts := own.get(span.outline.span_id):
            span.counted = Tokens(*(None if amount is None else int(amount) for amount in amounts[:4]))
    return view


def get_span(actor: Actor, trace_id: str, span_id: str) -> SpanView:
    """One span, without reading the rest of its trace."""
    trace = find_trace(actor.project_id, trace_id) if is_id(span_id) else None
    named = select(*SPAN_COLUMNS).where(SpanRow.span_id == normal_id(span_id))
    rows = fetch_rows(named.where(SpanRow.trace_row_id == trace.id)) if trace else ()
    if not trace or not rows:
        raise not_found("span")
    policy = policy_of(actor.project_id)
    return span_view(rows[0], policy, expired=policy.has_expired(trace, time.time_ns()))
