from datetime import datetime
from typing import Any

from sqlalchemy import ForeignKey, Index, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column, relationship

from evalbook.accounts.models import InProject
from evalbook.platform.columns import IDS_NEVER_REUSED, CreatedAt, JsonText, Model, RowId
from evalbook.suites.models import SuiteVersion

# A matching trace is in exactly one of these.
TRACE_STATES = ("sampled_out", "skipped", "queued", "scored", "errored", "unsupported", "unfunded")
SLOT_NS = 300 * 10**9
WEBHOOK_CHANNEL = "online_rule"


class OnlineRule(InProject):
    """Its suite version, filter and sampling rate never change, so its rates can be compared over time."""

    __tablename__ = "online_rules"
    __table_args__ = (UniqueConstraint("project_id", "name"), IDS_NEVER_REUSED)

    name: Mapped[str]
    suite_version_id: Mapped[int] = mapped_column(ForeignKey("suite_versions.id"))
    filter: Mapped[Any] = mapped_column(JsonText)
    sample_rate: Mapped[float]
    daily_budget_usd: Mapped[float | None]
    paused: Mapped[bool] = mapped_column(default=False)
    webhook_url: Mapped[str | None]
    webhook_secret_encrypted: Mapped[str | None]
    created_by: Mapped[str]
    created_at: Mapped[CreatedAt]

    # Completions up to `first_cursor` are the past. A run over it counts `past_cursor` down to 0.
    first_cursor: Mapped[int]
    cursor: Mapped[int]
    past_cursor: Mapped[int] = mapped_column(default=0)
    past_since_ns: Mapped[int] = mapped_column(default=0)
    # The budget of one day in UTC, given by its ordinal.
    budget_id: Mapped[int | None] = mapped_column(ForeignKey("budgets.id"))
    budget_day: Mapped[int | None]
    # The fields of each check's RateWatch.
    watches: Mapped[Any] = mapped_column(JsonText, default=dict)

    # The token rises with each claim, so a worker that lost its lease cannot write.
    lease_token: Mapped[int] = mapped_column(default=0)
    leased_until: Mapped[datetime | None]
    worked_at: Mapped[CreatedAt]

    suite_version: Mapped[SuiteVersion] = relationship()


class OnlineTrace(Model):
    """Its key is what makes a rule take a trace once."""

    __tablename__ = "online_traces"
    __table_args__ = (Index(None, "rule_id", "state", "completion"), {"sqlite_with_rowid": False})

    rule_id: Mapped[int] = mapped_column(ForeignKey("online_rules.id"), primary_key=True)
    trace_row_id: Mapped[int] = mapped_column(ForeignKey("traces.id"), primary_key=True)
    completion: Mapped[int]
    started_ns: Mapped[int]
    state: Mapped[str]


class OnlineResult(Model):
    __tablename__ = "online_results"
    __table_args__ = (
        UniqueConstraint("trace_row_id", "rule_id", "check_id"),
        Index(None, "rule_id", "status", "id"),
        IDS_NEVER_REUSED,
    )

    id: Mapped[RowId]
    rule_id: Mapped[int] = mapped_column(ForeignKey("online_rules.id"))
    trace_row_id: Mapped[int] = mapped_column(ForeignKey("traces.id"))
    started_ns: Mapped[int]
    check_id: Mapped[str]
    judge: Mapped[str]
    status: Mapped[str]
    score: Mapped[float | None]
    assurance: Mapped[str]
    # These two may quote the trace, and are erased with its bodies.
    reason_json: Mapped[str | None]
    detail_json: Mapped[str | None]


class OnlineCount(Model):
    """Results by status for each five minutes of traces. Under the empty check id, traces by state."""

    __tablename__ = "online_counts"
    __table_args__ = {"sqlite_with_rowid": False}  # noqa: RUF012

    rule_id: Mapped[int] = mapped_column(ForeignKey("online_rules.id"), primary_key=True)
    slot: Mapped[int] = mapped_column(primary_key=True)
    check_id: Mapped[str] = mapped_column(primary_key=True)
    status: Mapped[str] = mapped_column(primary_key=True)
    number: Mapped[int]


class RateDrop(Model):
    __tablename__ = "rate_drops"

    id: Mapped[RowId]
    rule_id: Mapped[int] = mapped_column(ForeignKey("online_rules.id"), index=True)
    check_id: Mapped[str]
    earlier_rate: Mapped[float]
    earlier_results: Mapped[int]
    recent_rate: Mapped[float]
    recent_results: Mapped[int]
    created_at: Mapped[CreatedAt]


class Label(InProject):
    """A person's answer to the question that a check asks of a case or a trace."""

    __tablename__ = "labels"
    __table_args__ = (
        UniqueConstraint("project_id", "scope", "check_id", "item_id"),
        Index(None, "project_id", "judge"),
        Index(None, "project_id", "trace_id"),
        IDS_NEVER_REUSED,
    )

    # A Scope's key. The item is a case in an evaluation, and otherwise a trace's row.
    scope: Mapped[str]
    check_id: Mapped[str]
    item_id: Mapped[int]
    key: Mapped[str]
    repeat: Mapped[int]
    # Results are written once, so these copies stay true.
    status: Mapped[str | None]
    judge: Mapped[str | None]
    # The trace whose retention also covers the note.
    trace_id: Mapped[str | None]
    label: Mapped[str]
    note_json: Mapped[str | None]
    # `queue` for a blind answer in the queue's order, else `import` or `trace`.
    source: Mapped[str]
    labelled_by: Mapped[str]
    labelled_ns: Mapped[int]
