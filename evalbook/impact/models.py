"""Columns that end in `_us` hold microseconds since 1970, so that both databases can do arithmetic on them."""

from datetime import datetime
from typing import Any

from sqlalchemy import ForeignKey, Index, UniqueConstraint, text
from sqlalchemy.orm import Mapped, mapped_column

from evalbook.accounts.models import InProject
from evalbook.impact.meaning import KINDS, as_moment
from evalbook.platform.columns import IDS_NEVER_REUSED, CreatedAt, JsonText, Model, RowId

DEFAULT_WINDOW_DAYS = 7
LEGACY_ASSURANCE = "legacy_reported"
_WITHDRAWS = text("withdraws IS NOT NULL")


class ImpactSettings(Model):
    __tablename__ = "impact_settings"
    __table_args__ = ()

    project_id: Mapped[int] = mapped_column(ForeignKey("projects.id"), primary_key=True, autoincrement=False)
    window_days: Mapped[int]


class Outcome(InProject):
    """A source event. Only `withdrawn` ever changes."""

    __tablename__ = "outcomes"
    __table_args__ = (
        UniqueConstraint("project_id", "origin_key", "outcome_id"),
        Index(None, "project_id", "origin_key", "card_id"),
        Index(None, "project_id", "origin_key", "factory_id"),
        Index(None, "project_id", "origin_key", "withdraws", sqlite_where=_WITHDRAWS, postgresql_where=_WITHDRAWS),
        IDS_NEVER_REUSED,
    )

    # As on an evaluation: a link's key, or empty for the project itself.
    origin_key: Mapped[str]
    outcome_id: Mapped[str]
    kind: Mapped[str]
    factory_id: Mapped[str | None]
    card_id: Mapped[str | None]
    occurred_us: Mapped[int]
    commit_sha: Mapped[str | None]
    withdraws: Mapped[str | None]
    note: Mapped[Any | None] = mapped_column(JsonText)
    withdrawn: Mapped[bool]
    sent_by: Mapped[str]
    received_us: Mapped[int]

    @property
    def occurred_at(self) -> datetime:
        return as_moment(self.occurred_us)

    @property
    def received_at(self) -> datetime:
        return as_moment(self.received_us)

    @property
    def is_known(self) -> bool:
        return self.kind in KINDS


class Card(InProject):
    """A piece of work, derived again from its outcomes whenever they change. A stage's time is null unless it holds."""

    __tablename__ = "outcome_cards"
    __table_args__ = (UniqueConstraint("project_id", "origin_key", "card_id"), IDS_NEVER_REUSED)

    origin_key: Mapped[str]
    card_id: Mapped[str]
    factory_id: Mapped[str | None]
    declared_us: Mapped[int | None]
    accepted_us: Mapped[int | None]
    deployed_us: Mapped[int | None]
    # From the deploy to its first revert, reopening or production issue.
    clean_for_us: Mapped[int | None]
    # For judging gates: the merge that is answerable, the first revert or issue, and the start of the wait for one.
    shipped_us: Mapped[int | None]
    harmed_us: Mapped[int | None]
    watched_us: Mapped[int | None]
    overrides: Mapped[int]
    latest_us: Mapped[int]


class CardVerdict(Model):
    """A gate's verdict on a subject that names a card. The card's outcomes may come later, or never."""

    __tablename__ = "card_verdicts"
    __table_args__ = (Index(None, "project_id", "origin_key", "card_id"),)

    evaluation_id: Mapped[int] = mapped_column(ForeignKey("evaluations.id"), primary_key=True, autoincrement=False)
    project_id: Mapped[int] = mapped_column(ForeignKey("projects.id"))
    origin_key: Mapped[str]
    card_id: Mapped[str]
    suite_id: Mapped[int] = mapped_column(ForeignKey("suites.id"))
    passed: Mapped[bool]
    decided_us: Mapped[int]


SAME_CARD = (
    (Card.project_id == CardVerdict.project_id)
    & (Card.origin_key == CardVerdict.origin_key)
    & (Card.card_id == CardVerdict.card_id)
)


class LegacyImport(InProject):
    """Its results are seen only once it is published."""

    __tablename__ = "legacy_imports"

    file_name: Mapped[Any] = mapped_column(JsonText)
    published: Mapped[bool] = mapped_column(default=False)
    created_by: Mapped[str]
    created_at: Mapped[CreatedAt]


class LegacyScorer(InProject):
    """Another product's scorer. Nothing that decides a verdict can reach these tables."""

    __tablename__ = "legacy_scorers"
    __table_args__ = (UniqueConstraint("project_id", "name"), IDS_NEVER_REUSED)

    name: Mapped[str]
    scale: Mapped[Any] = mapped_column(JsonText)
    description: Mapped[Any | None] = mapped_column(JsonText)
    created_by: Mapped[str]
    created_at: Mapped[CreatedAt]


class LegacyResult(Model):
    __tablename__ = "legacy_results"
    __table_args__ = (Index(None, "project_id", "scorer_name", "id"), IDS_NEVER_REUSED)

    id: Mapped[RowId]
    project_id: Mapped[int] = mapped_column(ForeignKey("projects.id"))
    import_id: Mapped[int] = mapped_column(ForeignKey("legacy_imports.id"), index=True)
    # By name, because a new scorer appears only when its import is published.
    scorer_name: Mapped[str]
    result_id: Mapped[str | None]
    subject: Mapped[str]
    # A number or a label, on the scorer's own scale.
    score: Mapped[Any | None] = mapped_column(JsonText)
    # What that scale makes of it: pass, fail or undecided.
    status: Mapped[str]
    scored_us: Mapped[int | None]
    reason: Mapped[Any | None] = mapped_column(JsonText)

    @property
    def scored_at(self) -> datetime | None:
        return None if self.scored_us is None else as_moment(self.scored_us)
