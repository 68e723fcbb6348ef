from datetime import datetime
from typing import Any

from sqlalchemy import ForeignKey, Index, UniqueConstraint, text
from sqlalchemy.orm import Mapped, mapped_column, relationship

from evalbook.accounts.models import InProject
from evalbook.platform.columns import IDS_NEVER_REUSED, CreatedAt, JsonText, Model, RowId
from evalbook.suites.models import SuiteVersion

# Before these comes `admitting`, which nobody sees. After them the status is the ending.
UNFINISHED = ("queued", "running", "cancelling")
ENDINGS = ("completed", "failed", "cancelled")

# A finished case's state is its outcome, worst first. `unchecked` means that no check applied to it.
OUTCOMES = ("fail", "undecided", "pass", "unchecked")
_FROM_A_TRACE = text("trace_id IS NOT NULL")


class Evaluation(InProject):
    __tablename__ = "evaluations"
    __table_args__ = (UniqueConstraint("project_id", "origin_key", "idempotency_key"), IDS_NEVER_REUSED)

    suite_id: Mapped[int] = mapped_column(ForeignKey("suites.id"), index=True)
    suite_version_id: Mapped[int] = mapped_column(ForeignKey("suite_versions.id"))
    mode: Mapped[str]
    execution_mode: Mapped[str]
    # What the execution mode was admitted with, less any secret.
    settings: Mapped[Any] = mapped_column(JsonText)
    subject: Mapped[Any] = mapped_column(JsonText)
    subject_digest: Mapped[str]
    repeats: Mapped[int]
    label: Mapped[str | None]
    baseline_id: Mapped[int | None] = mapped_column(ForeignKey("evaluations.id"), index=True)
    deadline: Mapped[datetime]
    # Sentences on how the input was read, such as how outputs were joined to examples.
    notes: Mapped[Any] = mapped_column(JsonText, default=list)

    # Who asked. The key is empty for the project itself; the rest is as the asker knows it.
    origin_key: Mapped[str]
    origin: Mapped[Any | None] = mapped_column(JsonText)
    organization_id: Mapped[int]
    context: Mapped[Any | None] = mapped_column(JsonText)
    callback_url: Mapped[str | None]
    idempotency_key: Mapped[str | None]
    request_digest: Mapped[str | None]
    created_by: Mapped[str]

    status: Mapped[str] = mapped_column(index=True)
    accepts_outputs: Mapped[bool] = mapped_column(default=False)
    # Set early by a cancel, the deadline or a fault. The remaining cases are then closed as missing.
    ending: Mapped[str | None]
    ending_reason: Mapped[str | None]
    verdict: Mapped[str | None]
    # Workers lost in a row without any progress.
    interruptions: Mapped[int] = mapped_column(default=0)

    total: Mapped[int] = mapped_column(default=0)
    done: Mapped[int] = mapped_column(default=0)
    failed: Mapped[int] = mapped_column(default=0)
    undecided: Mapped[int] = mapped_column(default=0)
    passed: Mapped[int] = mapped_column(default=0)

    created_at: Mapped[CreatedAt]
    started_at: Mapped[datetime | None]
    finished_at: Mapped[datetime | None]

    suite_version: Mapped[SuiteVersion] = relationship()
    baseline: Mapped[Evaluation | None] = relationship(remote_side="Evaluation.id")

    @property
    def is_finished(self) -> bool:
        return self.status in ENDINGS


class Case(Model):
    """Its state goes from `waiting` (for an output) or `queued`, through `leased`, to one of OUTCOMES.

    While a runner has one of its checks it is `delegated`, and then `queued` again.
    """

    __tablename__ = "cases"
    __table_args__ = (
        UniqueConstraint("evaluation_id", "kind", "key", "repeat"),
        Index(None, "evaluation_id", "id"),
        Index(None, "evaluation_id", "state", "id"),
        IDS_NEVER_REUSED,
    )

    id: Mapped[RowId]
    evaluation_id: Mapped[int] = mapped_column(ForeignKey("evaluations.id"))
    kind: Mapped[str]
    key: Mapped[str]
    repeat: Mapped[int]
    # The example's place in the pinned dataset version.
    position: Mapped[int | None]
    state: Mapped[str]
    lease_id: Mapped[int | None]
    salt: Mapped[str | None]
    bodies_digest: Mapped[str | None]


class Output(Model):
    """Written once. The columns from `output_json` on are those of StoredOutput."""

    __tablename__ = "outputs"
    __table_args__ = (Index(None, "trace_id", sqlite_where=_FROM_A_TRACE, postgresql_where=_FROM_A_TRACE),)

    case_id: Mapped[int] = mapped_column(ForeignKey("cases.id"), primary_key=True, autoincrement=False)
    # The output does not count while a StagedBatch with this id exists.
    batch_id: Mapped[int | None]
    execution_mode: Mapped[str]
    # Set while the row holds a copy of that trace's bodies, which retention must find.
    trace_id: Mapped[str | None]
    output_json: Mapped[str | None]
    output_metadata_json: Mapped[str | None]
    latency_ms: Mapped[float | None]
    usage_json: Mapped[str | None]
    cost_usd: Mapped[float | None]
    assurance: Mapped[str]
    problem: Mapped[str | None]
    problem_reason_json: Mapped[str | None]
    source_json: Mapped[str | None]


class CaseResult(Model):
    """Its key is what makes a result write-once."""

    __tablename__ = "results"
    __table_args__ = {"sqlite_with_rowid": False}  # noqa: RUF012

    case_id: Mapped[int] = mapped_column(ForeignKey("cases.id"), primary_key=True)
    check_id: Mapped[str] = mapped_column(primary_key=True)
    status: Mapped[str]
    score: Mapped[float | None]
    assurance: Mapped[str]
    reason_json: Mapped[str | None]
    facts_json: Mapped[str | None]
    detail_json: Mapped[str | None]


class StagedBatch(Model):
    """A batch of outputs that is still being written. Deleting this row accepts all of it at once."""

    __tablename__ = "staged_batches"

    id: Mapped[RowId]
    evaluation_id: Mapped[int] = mapped_column(ForeignKey("evaluations.id"), unique=True)
    expires_at: Mapped[datetime]


class Lease(Model):
    """A job's hold on its cases. The id is the fencing token: once the row is gone, the job cannot write."""

    __tablename__ = "leases"

    id: Mapped[RowId]
    evaluation_id: Mapped[int] = mapped_column(ForeignKey("evaluations.id"), index=True)
    expires_at: Mapped[datetime]
    finishing: Mapped[bool] = mapped_column(default=False)
