"""The scores that a sender put in its own trace. They are shown as reported, and decide nothing."""

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from sqlalchemy import select

from evalbook.platform.bulk import fetch_rows
from evalbook.rules.values import Json
from evalbook.traces.conventions import first_of
from evalbook.traces.models import SpanRow, Trace
from evalbook.traces.policy import policy_of
from evalbook.traces.read import SPAN_COLUMNS, span_view
from evalbook.traces.redaction import embedded_json
from evalbook.traces.views import SpanView

_PREFIX = "gen_ai.evaluation."
_MOST_LISTED_SPANS = 200


class ReportedScore(NamedTuple):
    span_id: str
    name: Json
    label: Json
    score: Json
    explanation: Json


def reported_scores(spans: Iterable[SpanView]) -> Iterator[ReportedScore]:
    """From GenAI evaluation attributes on a span or an event, or else from an evaluator span's output."""
    for span in spans:
        span_id, content = span.outline.span_id, span.content
        holders = [content["attributes"], *(event["attributes"] for event in content.get("events", ()))]
        stated = [holder for holder in holders if f"{_PREFIX}name" in holder]
        for holder in stated:
            parts = ("name", "score.label", "score.value", "explanation")
            yield ReportedScore(span_id, *(holder.get(_PREFIX + part) for part in parts))
        if span.outline.kind == "evaluator" and not stated:
            output = embedded_json(span.output)
            said = output if isinstance(output, dict) else {"score": output}
            label, score = first_of(said, ("label", "verdict", "status")), first_of(said, ("score", "value"))
            yield ReportedScore(span_id, span.outline.name, label, score, first_of(said, ("explanation", "reason")))


def listed_scores(project_id: int, traces: Sequence[Trace]) -> dict[str, list[ReportedScore]]:
    """By trace id, those of evaluator spans. Very long traces are passed over, so that a list stays quick."""
    by_row = {trace.id: trace for trace in traces if trace.span_count <= _MOST_LISTED_SPANS}
    query = select(SpanRow.trace_row_id, *SPAN_COLUMNS).where(SpanRow.trace_row_id.in_(by_row))
    policy, now_ns, found = policy_of(project_id), time.time_ns(), defaultdict[str, list[ReportedScore]](list)
    for row_id, *row in fetch_rows(query.where(SpanRow.kind == "evaluator").order_by(SpanRow.started_ns)):
        trace = by_row[row_id]
        found[trace.trace_id] += reported_scores([span_view(row, policy, expired=policy.has_expired(trace, now_ns))])
    return dict(found)
