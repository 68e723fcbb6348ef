"""Columns that end in `_ns` are nanoseconds since 1970, as OpenTelemetry counts them."""

from datetime import UTC, datetime, timedelta
from typing import Any

from sqlalchemy import ForeignKey, Index, UniqueConstraint, text
from sqlalchemy.orm import Mapped, mapped_column

from evalbook.platform.columns import IDS_NEVER_REUSED, JsonText, Model, RowId

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
LATEST_NS = 2**63 - 1


def as_time(nanoseconds: int) -> datetime:
    return _EPOCH + timedelta(microseconds=nanoseconds // 1_000)


def as_nanoseconds(moment: datetime) -> int:
    """Cut to what a column can hold."""
    return max(0, min(LATEST_NS, (moment - _EPOCH) // timedelta(microseconds=1) * 1_000))


def _partial_index(*columns: str, where: str) -> Index:
    return Index(None, *columns, sqlite_where=text(where), postgresql_where=text(where))


class TraceStore(Model):
    """A project's capture policy and counters. Whoever writes the project's traces locks this row first."""

    __tablename__ = "trace_stores"
    __table_args__ = ()

    project_id: Mapped[int] = mapped_column(ForeignKey("projects.id"), primary_key=True, autoincrement=False)
    bodies: Mapped[str]
    patterns: Mapped[Any] = mapped_column(JsonText)
    release_to_evaluations: Mapped[bool]
    release_to_judges: Mapped[bool]
    retention_days: Mapped[float | None]
    # Rises when `bodies` or `patterns` change.
    revision: Mapped[int]
    # Traces with an id up to this one have yet to be cleaned by a policy that became stricter at `tightened_at`.
    uncleaned_up_to: Mapped[int] = mapped_column(server_default="0")
    tightened_at: Mapped[datetime | None]

    completed_traces: Mapped[int] = mapped_column(default=0)
    refused_spans: Mapped[int] = mapped_column(default=0)
    last_refusal: Mapped[str | None]


class Trace(Model):
    """What lists need, summed up from the spans. It holds no bodies."""

    __tablename__ = "traces"
    __table_args__ = (
        UniqueConstraint("project_id", "trace_id"),
        Index(None, "project_id", "started_ns", "id"),
        _partial_index("project_id", "completion", where="completion IS NOT NULL"),
        _partial_index("complete_ns", where="complete_ns IS NOT NULL"),
        _partial_index("project_id", "received_ns", where="erased_ns IS NULL"),
        _partial_index("expires_ns", where="expires_ns IS NOT NULL AND erased_ns IS NULL"),
        _partial_index("copies_due_ns", where="copies_due_ns IS NOT NULL"),
        IDS_NEVER_REUSED,
    )

    id: Mapped[RowId]
    project_id: Mapped[int] = mapped_column(ForeignKey("projects.id"))
    trace_id: Mapped[str]
    # When its first span came. Retention counts from here.
    received_ns: Mapped[int]

    # The root or, until that comes, the earliest span whose parent is absent.
    head_span_id: Mapped[str]
    has_root: Mapped[int]
    name: Mapped[str]
    status: Mapped[str]
    purpose: Mapped[str | None]
    started_ns: Mapped[int]
    ended_ns: Mapped[int]
    span_count: Mapped[int]
    error_count: Mapped[int]
    models: Mapped[Any] = mapped_column(JsonText)
    # The fields of Usage.
    usage: Mapped[Any] = mapped_column(JsonText)

    # When it will count as complete unless another span comes. Then it gets the project's next `completion`.
    complete_ns: Mapped[int | None]
    completion: Mapped[int | None]
    # The sender's own limit on its bodies.
    expires_ns: Mapped[int | None]
    erased_ns: Mapped[int | None]
    # Set while copies of erased bodies may remain: when to look for them next.
    copies_due_ns: Mapped[int | None]

    @property
    def started_at(self) -> datetime:
        return as_time(self.started_ns)

    @property
    def duration_ms(self) -> float:
        return (self.ended_ns - self.started_ns) / 1e6


class SpanRow(Model):
    __tablename__ = "spans"
    __table_args__ = (
        UniqueConstraint("trace_row_id", "span_id"),
        _partial_index("batch_id", where="batch_id IS NOT NULL"),
    )

    id: Mapped[RowId]
    trace_row_id: Mapped[int] = mapped_column(ForeignKey("traces.id"))
    batch_id: Mapped[int | None]

    # The fields of Outline.
    span_id: Mapped[str]
    parent_span_id: Mapped[str | None]
    name: Mapped[str]
    kind: Mapped[str]
    status: Mapped[str]
    purpose: Mapped[str | None]
    started_ns: Mapped[int]
    ended_ns: Mapped[int]
    model: Mapped[str | None]
    input_tokens: Mapped[int | None]
    output_tokens: Mapped[int | None]
    cached_tokens: Mapped[int | None]
    reasoning_tokens: Mapped[int | None]
    cost_usd: Mapped[float | None]

    # The policy's `bodies` and `revision` when the content was written.
    bodies: Mapped[str]
    revision: Mapped[int]
    redacted_json: Mapped[str | None]
    # Last, so that SQLite reads the other columns without following its overflow pages.
    content_json: Mapped[str]


class SpanBatch(Model):
    """The highest version that has come of a peer's batch."""

    __tablename__ = "span_batches"
    __table_args__ = (UniqueConstraint("project_id", "origin_key", "name"), IDS_NEVER_REUSED)

    id: Mapped[RowId]
    project_id: Mapped[int] = mapped_column(ForeignKey("projects.id"))
    origin_key: Mapped[str]
    name: Mapped[str]
    version: Mapped[int]
