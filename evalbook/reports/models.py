from datetime import datetime
from functools import cached_property
from typing import Any

from sqlalchemy import ForeignKey, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column, relationship

from evalbook.accounts.models import InProject
from evalbook.evaluations.models import Evaluation
from evalbook.platform.columns import IDS_NEVER_REUSED, CreatedAt, JsonText, Model, RowId
from evalbook.rules.digests import parse_canonical
from evalbook.rules.times import now
from evalbook.rules.values import JsonObject


class SigningKey(Model):
    """The highest generation signs."""

    __tablename__ = "signing_keys"
    __table_args__ = ()

    generation: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    key_id: Mapped[str] = mapped_column(unique=True)
    public_pem: Mapped[str]
    private_encrypted: Mapped[str]
    created_at: Mapped[CreatedAt]


class Gate(InProject):
    """One subject under one suite. It names one evaluation, so exactly one of its reports is not superseded."""

    __tablename__ = "gates"
    __table_args__ = (
        UniqueConstraint("project_id", "origin_key", "suite_id", "subject_digest"),
        IDS_NEVER_REUSED,
    )

    origin_key: Mapped[str]
    suite_id: Mapped[int] = mapped_column(ForeignKey("suites.id"))
    subject_digest: Mapped[str]
    current_evaluation_id: Mapped[int] = mapped_column(ForeignKey("evaluations.id"))


class Report(InProject):
    __tablename__ = "reports"

    evaluation_id: Mapped[int] = mapped_column(ForeignKey("evaluations.id"), unique=True)
    gate_id: Mapped[int | None] = mapped_column(ForeignKey("gates.id"), index=True)
    # The very bytes that were signed.
    body_json: Mapped[str]
    digest: Mapped[str]
    signature: Mapped[Any] = mapped_column(JsonText)
    issued_at: Mapped[datetime]
    expires_at: Mapped[datetime | None]

    evaluation: Mapped[Evaluation] = relationship()
    gate: Mapped[Gate | None] = relationship()

    @cached_property
    def body(self) -> JsonObject:
        body: JsonObject = parse_canonical(self.body_json)
        return body

    @property
    def status(self) -> str:
        if self.gate and self.gate.current_evaluation_id != self.evaluation_id:
            return "superseded"
        return "expired" if self.expires_at and self.expires_at <= now() else "current"


class ReportCount(Model):
    """The answer to a question that takes a pass over all of a report's cases."""

    __tablename__ = "report_counts"
    __table_args__ = (UniqueConstraint("evaluation_id", "question"), IDS_NEVER_REUSED)

    id: Mapped[RowId]
    evaluation_id: Mapped[int] = mapped_column(ForeignKey("evaluations.id"))
    question: Mapped[str]
    answer: Mapped[Any | None] = mapped_column(JsonText)
    # Until then a job is taken to be working it out.
    claimed_until: Mapped[datetime | None]

    evaluation: Mapped[Evaluation] = relationship()
