"""Reading one trace, as today's capture policy lets it be seen."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any

from sqlalchemy import select

from evalbook.accounts.access import Actor
from evalbook.platform.bulk import CHUNK_CHARACTERS, chunks, fetch_rows
from evalbook.platform.database import db
from evalbook.rules.refusal import not_found
from evalbook.rules.values import Json, JsonObject, as_text, decode
from evalbook.traces.conventions import PROVIDER, TOOL_CALL_ID, TOOL_NAME, first_of, label, outline_of
from evalbook.traces.ingest import OUTLINE_COLUMNS
from evalbook.traces.messages import Message, ToolCall, messages_of, value_of
from evalbook.traces.models import SpanRow, Trace, as_time
from evalbook.traces.policy import BODIES, CapturePolicy, policy_of
from evalbook.traces.redaction import Place, capture, embedded_json, without_bodies
from evalbook.traces.sensitive import MARK
from evalbook.traces.spans import Outline, is_id, normal_id
from evalbook.traces.tree import Prices, Tokens, Usage, in_tree_order, own_amounts

_STRICTEST_FIRST = ("erased", *BODIES)
_SPANS_AT_ONCE = 2_000
SPAN_COLUMNS = (*OUTLINE_COLUMNS, SpanRow.revision, SpanRow.bodies, SpanRow.redacted_json, SpanRow.content_json)


@dataclass
class SpanView:
    outline: Outline
    content: JsonObject
    # One of BODIES, or `erased`.
    bodies: str
    redacted: list[Place]
    depth: int = 0
    # Its tokens, less those that spans beneath it report too. These add up to the trace's. Set by `get_trace`.
    counted: Tokens | None = None

    @property
    def started_at(self) -> datetime:
        return as_time(self.outline.started_ns)

    @property
    def ended_at(self) -> datetime:
        return as_time(self.outline.ended_ns)

    @property
    def duration_ms(self) -> float:
        return (self.outline.ended_ns - self.outline.started_ns) / 1e6

    @property
    def provider(self) -> str | None:
        return label(first_of(self.content["attributes"], PROVIDER))

    @property
    def tokens(self) -> Tokens:
        return Tokens(*(getattr(self.outline, name) for name in Tokens._fields))

    @cached_property
    def input(self) -> Json:
        return value_of(self.content, "input")

    @cached_property
    def output(self) -> Json:
        return value_of(self.content, "output")

    @cached_property
    def input_messages(self) -> list[Message]:
        return messages_of(self.content, "input")

    @cached_property
    def output_messages(self) -> list[Message]:
        return messages_of(self.content, "output")

    @property
    def tool_call(self) -> ToolCall | None:
        """The call that a tool span carried out."""
        if self.outline.kind != "tool":
            return None
        attributes = self.content["attributes"]
        name = first_of(attributes, TOOL_NAME) or self.content["name"].removeprefix("execute_tool ")
        return ToolCall(as_text(name), embedded_json(self.input), first_of(attributes, TOOL_CALL_ID))

    def cost_usd(self, prices: Prices | None = None) -> float | None:
        if self.outline.cost_usd is not None:
            return self.outline.cost_usd
        return Usage([], None, [(self.outline.model, list(self.tokens))]).cost_usd(prices)


@dataclass
class TraceView:
    trace: Trace
    # Each before its children. The first is the root, if that has come.
    spans: list[SpanView]

    @property
    def root(self) -> SpanView | None:
        return self.spans[0] if self.spans[0].outline.parent_span_id is None else None

    @property
    def usage(self) -> Usage:
        return Usage(*self.trace.usage)

    @property
    def models(self) -> list[str]:
        return sorted({span.outline.model for span in self.spans if span.outline.model})

    @property
    def bodies(self) -> str:
        """The strictest treatment that any of its spans has had."""
        return min((span.bodies for span in self.spans), key=_STRICTEST_FIRST.index)

    @cached_property
    def product_spans(self) -> list[SpanView]:
        """All but those whose purpose is evaluation, and what lies beneath them."""
        left_out: set[str | None] = set()
        for outline in (span.outline for span in self.spans):
            if outline.purpose == "evaluation" or outline.parent_span_id in left_out:
                left_out.add(outline.span_id)
        return [span for span in self.spans if span.outline.span_id not in left_out]

    @cached_property
    def tool_calls(self) -> list[ToolCall]:
        """In order and once each: the calls that tool spans carried out, and those that a model only asked for."""
        spans = self.product_spans
        parents = {span.outline.span_id: span for span in spans}
        calls: list[tuple[int, ToolCall]] = []
        for span in sorted(spans, key=lambda span: span.outline.started_ns):
            if (call := span.tool_call) and not _repeats_parent(call, parents.get(span.outline.parent_span_id or "")):
                calls.append((span.outline.started_ns, call))
        unclaimed = [call for _, call in calls]
        for asked_ns, asked in _requests(spans, parents):
            if done := _claim(unclaimed, asked):
                done.arguments = asked.arguments if done.arguments is None else done.arguments
            else:
                calls.append((asked_ns, asked))
        return [call for _, call in sorted(calls, key=lambda timed: timed[0])]


def _repeats_parent(call: ToolCall, parent: SpanView | None) -> bool:
    return parent is not None and parent.tool_call == call


def _requests(spans: list[SpanView], by_id: dict[str, SpanView]) -> list[tuple[int, ToolCall]]:
    """What models asked for. A span that wraps a model call repeats its requests."""
    asked = {
        span.outline.span_id: [call for message in span.output_messages for call in message.tool_calls]
        for span in spans
    }
    repeated: dict[str, list[ToolCall]] = {}
    found = []
    for span in reversed(spans):
        below = repeated.pop(span.outline.span_id, [])
        own = [call for call in asked[span.outline.span_id] if call not in below]
        found.append((span.outline.ended_ns, own))
        if span.outline.parent_span_id in by_id:
            repeated.setdefault(span.outline.parent_span_id, []).extend(below + own)
    found.reverse()
    return [(ended_ns, call) for ended_ns, own in sorted(found, key=lambda item: item[0]) for call in own]


def _claim(executed: list[ToolCall], asked: ToolCall) -> ToolCall | None:
    """Take from `executed` the call that answers this request."""
    # Redaction makes different ids equal.
    asked_id = None if MARK in str(asked.id) else asked.id
    fitting = [
        (not (call.id and call.id == asked_id), call.arguments != asked.arguments, index)
        for index, call in enumerate(executed)
        if (call.id == asked_id if call.id and asked_id else call.name == asked.name)
    ]
    return executed.pop(min(fitting)[2]) if fitting else None


def span_view(row: Sequence[Any], policy: CapturePolicy, *, expired: bool) -> SpanView:
    """From SPAN_COLUMNS. A policy that has been tightened since is applied on the way out."""
    *outline, revision, bodies, redacted_json, content_json = row
    view = SpanView(Outline._make(outline), decode(content_json), bodies, decode(redacted_json) or [])
    if expired:
        view.content, view.bodies, view.redacted = without_bodies(view.content), "erased", []
    if revision != policy.revision and policy.bodies != "full":
        view.content, _, redacted = capture(view.content, policy.bodies, policy.patterns)
        view.redacted += [place for place in redacted if place not in view.redacted]
        view.bodies = min(view.bodies, policy.bodies, key=_STRICTEST_FIRST.index)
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
