from datetime import datetime
from typing import Any

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column, relationship

from evalbook.accounts.models import InProject
from evalbook.platform.columns import CreatedAt, JsonText, Model

PROGRESS = ("queued", "in_progress", "in_review", "blocked", "done", "dropped", "reopened")


class ProposalUpdate(Model):
    """What a peer said of a proposal. Updates are only ever added, so their order of arrival cannot matter."""

    __tablename__ = "proposal_updates"
    __table_args__ = ()

    proposal_id: Mapped[int] = mapped_column(ForeignKey("proposals.id"), primary_key=True)
    revision: Mapped[int] = mapped_column(primary_key=True)
    # Of the status and the pull request. It settles a tie between two updates that claim one revision.
    digest: Mapped[str] = mapped_column(primary_key=True)
    status: Mapped[str]
    pull_request: Mapped[Any | None] = mapped_column(JsonText)
    received_at: Mapped[CreatedAt]


class Proposal(InProject):
    """It never holds any part of a trace's bodies, unless a person types one in."""

    __tablename__ = "proposals"

    suite_id: Mapped[int | None] = mapped_column(ForeignKey("suites.id"))
    # The latest evaluation that showed the cluster, which later ones are compared with.
    evaluation_id: Mapped[int | None] = mapped_column(ForeignKey("evaluations.id"))
    cluster: Mapped[Any] = mapped_column(JsonText)
    report_ids: Mapped[Any] = mapped_column(JsonText)
    subject: Mapped[Any] = mapped_column(JsonText)
    # What an admin may edit: the fields of ProposalEdit.
    terms: Mapped[Any] = mapped_column(JsonText)
    created_by: Mapped[str]
    created_at: Mapped[CreatedAt]

    link_id: Mapped[int | None] = mapped_column(ForeignKey("peer_links.id"))
    sent_by: Mapped[str | None]
    sent_at: Mapped[datetime | None]
    card_id: Mapped[Any | None] = mapped_column(JsonText)
    answered_at: Mapped[datetime | None]

    updates: Mapped[list[ProposalUpdate]] = relationship(lazy="selectin", viewonly=True)

    @property
    def history(self) -> list[ProposalUpdate]:
        return sorted(self.updates, key=lambda update: (update.revision, update.digest))

    @property
    def status(self) -> str:
        if self.updates:
            return self.history[-1].status
        return "sent" if self.answered_at else "sending" if self.sent_at else "draft"

    @property
    def revision(self) -> int | None:
        return self.history[-1].revision if self.updates else None

    @property
    def pull_request(self) -> Any:
        """The last one named. An update need not repeat it."""
        return next((update.pull_request for update in reversed(self.history) if update.pull_request), None)
