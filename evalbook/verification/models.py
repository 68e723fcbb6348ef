from datetime import datetime, timedelta

from sqlalchemy import ForeignKey, Index, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from evalbook.accounts.models import InProject
from evalbook.platform.columns import IDS_NEVER_REUSED, CreatedAt, Model, RowId
from evalbook.rules.times import now

ISOLATIONS = ("container", "development_unisolated")
# An idle runner's polls only read. Just one in this long is written down.
SEEN_EVERY = timedelta(seconds=20)
ONLINE_FOR = timedelta(seconds=30)


class Repository(InProject):
    __tablename__ = "repositories"
    __table_args__ = (UniqueConstraint("project_id", "full_name"), IDS_NEVER_REUSED)

    full_name: Mapped[str]
    encrypted_url: Mapped[str]
    # The clone URL without its credentials.
    shown_url: Mapped[str]
    created_by: Mapped[str]
    created_at: Mapped[CreatedAt]


class Runner(InProject):
    __tablename__ = "runners"

    name: Mapped[str]
    # The most that it may claim.
    isolation: Mapped[str]
    token_hash: Mapped[str] = mapped_column(unique=True)
    # What it last worked as. Null if it has left, or serves only one evaluation.
    working_as: Mapped[str | None]
    seen_at: Mapped[datetime | None]
    created_by: Mapped[str]
    created_at: Mapped[CreatedAt]

    @property
    def online(self) -> bool:
        return bool(self.working_as and self.seen_at and self.seen_at > now() - ONLINE_FOR)


class Task(Model):
    """One command for one case. The row goes when its result is written."""

    __tablename__ = "runner_tasks"
    __table_args__ = (Index(None, "project_id", "runner_id", "urgent", "id"), IDS_NEVER_REUSED)

    id: Mapped[RowId]
    project_id: Mapped[int] = mapped_column(ForeignKey("projects.id"))
    evaluation_id: Mapped[int] = mapped_column(ForeignKey("evaluations.id", ondelete="CASCADE"), index=True)
    case_id: Mapped[int]
    check_id: Mapped[str]
    urgent: Mapped[bool]
    # An unisolated runner's result would be unsupported.
    needs_isolation: Mapped[bool]

    # The lease. `attempt` is its fencing token: each claim raises it.
    runner_id: Mapped[int | None]
    attempt: Mapped[int]
    isolation: Mapped[str | None]
    expires_at: Mapped[datetime | None] = mapped_column(index=True)
    lost_leases: Mapped[int]
