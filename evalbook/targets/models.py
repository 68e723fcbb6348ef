from datetime import datetime
from typing import Any, ClassVar

from sqlalchemy import ForeignKey, UniqueConstraint
from sqlalchemy.orm import Mapped, declared_attr, mapped_column

from evalbook.accounts.models import InProject
from evalbook.platform.columns import IDS_NEVER_REUSED, CreatedAt, JsonText, Model, RowId
from evalbook.rules.values import JsonObject

# Money is counted in whole billionths of a dollar, so that sums are exact.
NANOS_PER_USD = 10**9


class Target(InProject):
    """Something that EvalBook calls."""

    __abstract__ = True
    noun: ClassVar[str]
    url_field: ClassVar[str]

    name: Mapped[str]
    # Fit to show: a secret's place is marked, and its value is only in `encrypted_secrets`.
    settings: Mapped[Any] = mapped_column(JsonText)
    encrypted_secrets: Mapped[str]
    concurrency: Mapped[int]
    created_by: Mapped[str]
    created_at: Mapped[CreatedAt]

    @declared_attr.directive
    @classmethod
    def __table_args__(cls) -> Any:
        return (UniqueConstraint("project_id", "name"), IDS_NEVER_REUSED)

    def snapshot(self) -> JsonObject:
        """What the API shows and an evaluation keeps."""
        return {"id": self.id, "name": self.name, **self.settings, "concurrency": self.concurrency}


class Binding(Target):
    __tablename__ = "bindings"
    noun, url_field = "binding", "url"


class ModelConnection(Target):
    __tablename__ = "model_connections"
    noun, url_field = "model", "base_url"


class Budget(InProject):
    __tablename__ = "budgets"

    limit_nanos: Mapped[int]
    # What calls cost, and the worst case of each one that is under way or whose usage is unknown.
    committed_nanos: Mapped[int] = mapped_column(default=0)

    @property
    def limit_usd(self) -> float:
        return self.limit_nanos / NANOS_PER_USD

    @property
    def committed_usd(self) -> float:
        return self.committed_nanos / NANOS_PER_USD


class CallShare(Model):
    """One caller's part of a target's concurrency limit. It goes with its lease or, without one, when it expires."""

    __tablename__ = "call_shares"

    id: Mapped[RowId]
    target: Mapped[str]
    lease_id: Mapped[int | None] = mapped_column(ForeignKey("leases.id", ondelete="CASCADE"))
    expires_at: Mapped[datetime | None]
    wanted: Mapped[int] = mapped_column(default=0)
    held: Mapped[int] = mapped_column(default=0)
    budget_id: Mapped[int | None]
    # The part of the budget's commitments that this caller may yet give back.
    reserved_nanos: Mapped[int] = mapped_column(default=0)
