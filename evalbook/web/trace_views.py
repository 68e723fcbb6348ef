"""What the pages show of a trace. Templates call these as globals and filters."""

import re
from typing import NamedTuple

from flask import Blueprint
from markupsafe import Markup, escape

from evalbook.rules.values import Json, visible
from evalbook.traces.messages import Message
from evalbook.traces.sensitive import MARK
from evalbook.traces.views import SpanView, TraceView

blueprint = Blueprint("trace_views", __name__)
_PLACEHOLDER = re.compile(re.escape(MARK) + r"[\w -]{1,30}\]")
_MOST_INDENT = 12


class Exchange(NamedTuple):
    # The root or, where that recorded no input or output, the span that best stands in for it.
    span: SpanView
    # What the last model call was told and answered.
    messages: list[Message]


class Bar(NamedTuple):
    """A span's line in the waterfall. `start` and `width` are percentages of the trace."""

    span: SpanView
    indent: int
    start: float
    width: float


@blueprint.app_template_global()
def exchange_of(trace: TraceView) -> Exchange:
    spans = [span for span in trace.spans if span.outline.purpose != "evaluation"] or trace.spans
    speaking = next((span for span in spans if span.input is not None or span.output is not None), spans[0])
    calls = sorted((span for span in spans if span.outline.kind == "llm"), key=lambda span: -span.outline.ended_ns)
    last = next((span for span in calls if span.input_messages), None)
    if last and speaking is not trace.root and speaking.outline.kind == "llm":
        # The first call may only ask for a tool. The last has the whole conversation, and the answer.
        return Exchange(last, [])
    return Exchange(speaking, last.input_messages + last.output_messages if last else [])


@blueprint.app_template_global()
def bars_of(trace: TraceView, spans: list[SpanView]) -> list[Bar]:
    first, length = trace.trace.started_ns, max(1, trace.trace.ended_ns - trace.trace.started_ns)
    bars = []
    for span in spans:
        width = max(0.4, (span.outline.ended_ns - span.outline.started_ns) * 100 / length)
        start = min(100 - width, (span.outline.started_ns - first) * 100 / length)
        bars.append(Bar(span, min(span.depth, _MOST_INDENT), round(start, 2), round(width, 2)))
    return bars


@blueprint.app_template_filter()
def last_words(value: Json) -> Json:
    """Of a chat, the last message: the ones before it are often the same in every trace."""
    turns = value.get("messages") if isinstance(value, dict) else value
    if isinstance(turns, list) and turns and isinstance(turns[-1], dict) and "role" in turns[-1]:
        return turns[-1].get("content") or turns[-1]
    return value


@blueprint.app_template_filter()
def with_placeholders(text: str) -> Markup:
    marked = _PLACEHOLDER.sub(r'<mark class="placeholder">\g<0></mark>', str(escape(visible(text))))
    return Markup(marked)


@blueprint.app_template_filter()
def elapsed(milliseconds: float) -> str:
    if milliseconds < 999.5:
        return f"{milliseconds:.0f} ms" if milliseconds >= 1 else "<1 ms"
    return f"{milliseconds / 1000:.1f} s" if milliseconds < 120_000 else f"{milliseconds / 60_000:,.1f} min"
