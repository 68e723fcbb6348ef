from typing import Any

from sqlalchemy import ForeignKey, Index, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from evalbook.accounts.models import InProject
from evalbook.platform.columns import IDS_NEVER_REUSED, CreatedAt, JsonText, Model


class BundledBaseline(InProject):
    """An evaluation from another machine, of which only statuses and scores are kept."""

    __tablename__ = "bundled_baselines"
    __table_args__ = (UniqueConstraint("project_id", "report_digest"), IDS_NEVER_REUSED)

    report_digest: Mapped[str]
    suite_name: Mapped[str]
    # What the report of an evaluation that is compared with it says of it.
    description: Mapped[Any] = mapped_column(JsonText)
    # False until every example is stored. The same bundle, sent again, stores the rest.
    is_whole: Mapped[bool]
    created_by: Mapped[str]
    created_at: Mapped[CreatedAt]


class BundledExample(Model):
    __tablename__ = "bundled_examples"
    __table_args__ = (Index(None, "baseline_id", "key"),)

    baseline_id: Mapped[int] = mapped_column(ForeignKey("bundled_baselines.id"), primary_key=True)
    position: Mapped[int] = mapped_column(primary_key=True)
    kind: Mapped[str]
    key: Mapped[str]
    # As `baseline_line` writes it.
    line: Mapped[str]
