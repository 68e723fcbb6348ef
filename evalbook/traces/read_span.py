"""Reading one span, as today's capture policy lets it be seen."""

import time

from sqlalchemy import select

from evalbook.accounts.access import Actor
from evalbook.platform.bulk import fetch_rows
from evalbook.rules.refusal import not_found
from evalbook.traces.models import SpanRow
from evalbook.traces.policy import policy_of
from evalbook.traces.read import SPAN_COLUMNS, SpanView, find_trace, span_view
from evalbook.traces.spans import is_id, normal_id


def get_span(actor: Actor, trace_id: str, span_id: str) -> SpanView:
    """One span, without reading the rest of its trace."""
    trace = find_trace(actor.project_id, trace_id) if is_id(span_id) else None
    named = select(*SPAN_COLUMNS).where(SpanRow.span_id == normal_id(span_id))
    rows = fetch_rows(named.where(SpanRow.trace_row_id == trace.id)) if trace else ()
    if not trace or not rows:
        raise not_found("span")
    policy = policy_of(actor.project_id)
    return span_view(rows[0], policy, expired=policy.has_expired(trace, time.time_ns()))
