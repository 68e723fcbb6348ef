from datetime import datetime
from typing import Any

from sqlalchemy import ForeignKey, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column, relationship

from evalbook.accounts.models import InProject
from evalbook.evaluations.models import Evaluation
from evalbook.platform.columns import IDS_NEVER_REUSED, CreatedAt, JsonText, Model
from evalbook.targets.models import Budget


class Variant(Model):
    __tablename__ = "experiment_variants"
    __table_args__ = ()

    evaluation_id: Mapped[int] = mapped_column(ForeignKey("evaluations.id"), primary_key=True, autoincrement=False)
    experiment_id: Mapped[int] = mapped_column(ForeignKey("experiments.id"), index=True)
    name: Mapped[str]
    # Its latency and cost, once the experiment has ended.
    figures: Mapped[Any | None] = mapped_column(JsonText)

    evaluation: Mapped[Evaluation] = relationship(lazy="joined", innerjoin=True)


class Experiment(InProject):
    __tablename__ = "experiments"
    __table_args__ = (UniqueConstraint("project_id", "idempotency_key"), IDS_NEVER_REUSED)

    name: Mapped[str]
    budget_id: Mapped[int | None] = mapped_column(ForeignKey("budgets.id"))
    idempotency_key: Mapped[str | None]
    request_digest: Mapped[str | None]
    # Written together, once, after the last variant's report.
    ending: Mapped[str | None] = mapped_column(index=True)
    comparisons: Mapped[Any] = mapped_column(JsonText, default=list)

    created_by: Mapped[str]
    created_at: Mapped[CreatedAt]
    finished_at: Mapped[datetime | None]

    budget: Mapped[Budget | None] = relationship()
    # Evaluations are admitted in the order given, so the baseline comes first.
    variants: Mapped[list[Variant]] = relationship(order_by=Variant.evaluation_id, lazy="selectin")

    @property
    def baseline(self) -> Evaluation:
        """It has the suite version, mode and execution mode that all variants share."""
        return self.variants[0].evaluation

    @property
    def status(self) -> str:
        if self.ending:
            return self.ending
        evaluations = [variant.evaluation for variant in self.variants]
        endings = {evaluation.ending for evaluation in evaluations}
        if "cancelled" in endings and None not in endings:
            return "cancelling"
        return "queued" if all(evaluation.status == "queued" for evaluation in evaluations) else "running"
