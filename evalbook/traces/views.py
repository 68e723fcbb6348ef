"""A span and a trace that have been read, and what can be told from them."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from evalbook.rules.values import Json, JsonObject, as_text
from evalbook.traces.conventions import PROVIDER, TOOL_CALL_ID, TOOL_NAME, first_of, label
from evalbook.traces.messages import Message, ToolCall, messages_of, value_of
from evalbook.traces.models import Trace, as_time
from evalbook.traces.policy import BODIES
from evalbook.traces.redaction import Place, embedded_json
from evalbook.traces.sensitive import MARK
from evalbook.traces.spans import Outline
from evalbook.traces.tree import Prices, Tokens, Usage, priceable_model

STRICTEST_FIRST = ("erased", *BODIES)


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
        return Usage([], None, [(priceable_model(self.outline), list(self.tokens))]).cost_usd(prices)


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
        return min((span.bodies for span in self.spans), key=STRICTEST_FIRST.index)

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
