"""Listing traces, newest first. A filter looks at a bounded stretch of them for each page."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from marshmallow import ValidationError, fields, validate
from sqlalchemy import ColumnElement, Text, false, func, or_, select, tuple_, type_coerce

from evalbook.accounts.access import Actor
from evalbook.platform.bulk import fetch_rows
from evalbook.platform.database import db, is_sqlite
from evalbook.platform.paging import Page
from evalbook.rules.validation import Name, StrictSchema
from evalbook.rules.values import encode
from evalbook.traces.models import SpanRow, Trace, as_nanoseconds
from evalbook.traces.policy import policy_of
from evalbook.traces.read import SPAN_COLUMNS, find_trace, span_view
from evalbook.traces.spans import STATUSES
from evalbook.traces.tree import Usage
from evalbook.traces.views import SpanView

# How many traces one query looks at: by their own columns, and inside their spans.
_STRETCH, _STRETCH_OF_SPANS = 10_000, 200
_MOST_SECONDS = 0.06
_KEY = tuple_(Trace.started_ns, Trace.id)
_NEWEST_FIRST = (Trace.started_ns.desc(), Trace.id.desc())


def _key_and_value(text: str) -> None:
    if not text.partition("=")[1]:
        raise ValidationError("Write it as key=value.")


class TraceFilterSchema(StrictSchema):
    """Loads the fields of TraceFilter."""

    since = fields.AwareDateTime(default_timezone=UTC, metadata={"description": "Started at or after this time."})
    until = fields.AwareDateTime(default_timezone=UTC, metadata={"description": "Started before this time."})
    status = fields.String(validate=validate.OneOf(STATUSES), metadata={"description": "The root span's status."})
    name = Name(metadata={"description": "The root span's name."})
    model = Name(metadata={"description": "A span called a model whose name starts with this."})
    errors = fields.Boolean(metadata={"description": "Whether any span failed."})
    attribute = Name(max_length=1_000, validate=_key_and_value, metadata={"description": "key=value, on any span."})
    search = Name(metadata={"description": "A trace's id, or text in any of its spans."})


@dataclass(frozen=True, kw_only=True)
class TraceFilter:
    since: datetime | None = None
    until: datetime | None = None
    status: str | None = None
    name: str | None = None
    model: str | None = None
    errors: bool | None = None
    attribute: str | None = None
    search: str | None = None

    def times(self) -> list[ColumnElement[bool]]:
        since = [Trace.started_ns >= as_nanoseconds(self.since)] if self.since else []
        return since + ([Trace.started_ns < as_nanoseconds(self.until)] if self.until else [])

    def conditions(self) -> list[ColumnElement[bool]]:
        """All but the times."""
        found = [Trace.span_count > 0]
        found += [getattr(Trace, name) == value for name in ("status", "name") if (value := getattr(self, name))]
        if self.errors is not None:
            found.append(Trace.error_count > 0 if self.errors else Trace.error_count == 0)
        if self.model:
            found.append(_holds(type_coerce(Trace.models, Text), encode(self.model)[:-1]))
        if self.attribute:
            key, _, value = (part.strip() for part in self.attribute.partition("="))
            # Quotes inside a string are escaped, so these match only a real key and its whole value.
            forms = [encode(value), f"{value},", f"{value}}}"]
            found.append(_any_span(or_(*(_holds(SpanRow.content_json, f"{encode(key)}:{form}") for form in forms))))
        if self.search:
            # SQLite's LIKE ignores case by itself, without copying the text.
            contains = SpanRow.content_json.contains if is_sqlite() else SpanRow.content_json.icontains
            found.append(_any_span(contains(encode(self.search)[1:-1], autoescape=True)))
        return found


def _holds(column: Any, text: str) -> ColumnElement[bool]:
    return (func.instr if is_sqlite() else func.strpos)(column, text) > 0


def _any_span(condition: ColumnElement[bool]) -> ColumnElement[bool]:
    # A scalar subquery, or PostgreSQL may choose to search every span first.
    matching = select(SpanRow.id).where(SpanRow.trace_row_id == Trace.id, condition).limit(1)
    return matching.scalar_subquery().is_not(None)


@dataclass(frozen=True)
class ListedTrace:
    trace: Trace
    # The root or, until that comes, the earliest span whose parent is absent.
    head: SpanView
    # Empty until a stricter policy has been applied to the trace.
    models: list[str]

    @property
    def usage(self) -> Usage:
        return Usage(*self.trace.usage)


def list_traces(actor: Actor, wanted: TraceFilter, *, after: int | None = None, limit: int = 50) -> Page[ListedTrace]:
    """A page may be short, or empty, and still have a `next`: the search goes on from there."""
    if wanted.search and after is None and (named := find_trace(actor.project_id, wanted.search)):
        return Page(as_listed(actor.project_id, [named]), None)
    in_range = [Trace.project_id == actor.project_id, *wanted.times()]
    if wanted.search or wanted.attribute or wanted.name or wanted.model:
        # A match would give away text that a stricter policy has yet to remove. The sum keeps SQLite on the times.
        in_range.append(Trace.id + 0 > policy_of(actor.project_id).uncleaned_up_to)
    stretch = _STRETCH_OF_SPANS if wanted.search or wanted.attribute else _STRETCH
    stop_at, found = time.monotonic() + _MOST_SECONDS, list[Trace]()
    older = [] if after is None else [_older_than(actor, after)]
    while True:
        matching = select(Trace).where(*in_range, *older, *wanted.conditions()).order_by(*_NEWEST_FIRST)
        keys = select(Trace.started_ns, Trace.id).where(*in_range, *older).order_by(*_NEWEST_FIRST)
        last = db.session.execute(keys.offset(stretch - 1).limit(1)).first()
        within = matching.where(tuple_(*last) <= _KEY) if last else matching
        found += db.session.scalars(within.limit(limit + 1 - len(found)))
        if len(found) > limit:
            return Page(as_listed(actor.project_id, found[:limit]), found[limit - 1].id)
        if last is None or time.monotonic() > stop_at:
            return Page(as_listed(actor.project_id, found), last.id if last else None)
        older = [tuple_(*last) > _KEY]


def _older_than(actor: Actor, row_id: int) -> ColumnElement[bool]:
    key = db.session.execute(select(Trace.started_ns, Trace.id).filter_by(id=row_id, project_id=actor.project_id))
    return tuple_(*found) > _KEY if (found := key.first()) else false()


def as_listed(project_id: int, traces: Sequence[Trace]) -> list[ListedTrace]:
    policy, now_ns = policy_of(project_id), time.time_ns()
    is_head = (SpanRow.trace_row_id == Trace.id) & (SpanRow.span_id == Trace.head_span_id)
    query = select(Trace.id, *SPAN_COLUMNS).join_from(Trace, SpanRow, is_head)
    heads = {row[0]: row[1:] for row in fetch_rows(query.where(Trace.id.in_([trace.id for trace in traces])))}
    return [
        ListedTrace(
            trace,
            span_view(heads[trace.id], policy, expired=policy.has_expired(trace, now_ns)),
            trace.models if trace.id > policy.uncleaned_up_to else [],
        )
        for trace in traces
        if trace.id in heads
    ]
