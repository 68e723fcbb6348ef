"""Which traces a request is about: those that its filters match, or those that were ticked."""

import time
from datetime import timedelta
from typing import NamedTuple

from flask import request
from marshmallow import fields, validate

from evalbook.evaluations.execution_modes.trace_replay import MAX_TRACES
from evalbook.rules.refusal import Refusal
from evalbook.rules.times import now
from evalbook.traces.listing import TraceFilter, TraceFilterSchema, list_traces
from evalbook.traces.spans import normal_id
from evalbook.web.forms import load_query
from evalbook.web.shell import current_actor

_HOURS = {"hour": 1, "day": 24, "week": 24 * 7, "month": 24 * 30}
_MOST_SEARCH_SECONDS = 5


class TracesQuery(TraceFilterSchema):
    within = fields.String(validate=validate.OneOf(list(_HOURS)))


class Selection(NamedTuple):
    trace_ids: list[str]
    # Whether older traces may match too.
    is_cut: bool = False


def asked_filter() -> TraceFilter:
    asked = load_query(TracesQuery)
    if within := asked.pop("within", None):
        start = now() - timedelta(hours=_HOURS[within])
        asked["since"] = max(start, asked.get("since", start))
    return TraceFilter(**asked)


def selected_traces() -> Selection:
    if "every_match" in request.form:
        selection = _newest_matches()
    else:
        selection = Selection(list(dict.fromkeys(map(normal_id, request.values.getlist("trace_id")))))
    if not 1 <= len(selection.trace_ids) <= MAX_TRACES:
        raise Refusal("INVALID", f"Go back and select 1 to {MAX_TRACES} traces.")
    return selection


def _newest_matches() -> Selection:
    wanted, stop_at, after = asked_filter(), time.monotonic() + _MOST_SEARCH_SECONDS, None
    found: list[str] = []
    while True:
        page = list_traces(current_actor(), wanted, after=after, limit=min(100, MAX_TRACES - len(found)))
        found += [item.trace.trace_id for item in page.items]
        after = page.next
        if after is None or len(found) == MAX_TRACES or time.monotonic() > stop_at:
            return Selection(found, after is not None)
