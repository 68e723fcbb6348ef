from functools import cached_property

from sqlalchemy import ForeignKey, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column, relationship

from evalbook.accounts.models import InProject
from evalbook.datasets.models import DatasetVersion
from evalbook.platform.columns import IDS_NEVER_REUSED, CreatedAt
from evalbook.rules.values import JsonObject, decode
from evalbook.scorers.checks import Check

DEFAULT_GATE_EXPIRY_DAYS = 7


class Suite(InProject):
    __tablename__ = "suites"
    __table_args__ = (UniqueConstraint("project_id", "name"), IDS_NEVER_REUSED)

    name: Mapped[str]
    latest_number: Mapped[int] = mapped_column(default=0)
    active_number: Mapped[int] = mapped_column(default=0)
    created_at: Mapped[CreatedAt]


class SuiteVersion(InProject):
    """Its definition never changes."""

    __tablename__ = "suite_versions"
    __table_args__ = (UniqueConstraint("suite_id", "number"), IDS_NEVER_REUSED)

    suite_id: Mapped[int] = mapped_column(ForeignKey("suites.id"))
    number: Mapped[int]
    dataset_version_id: Mapped[int | None] = mapped_column(ForeignKey("dataset_versions.id"), index=True)
    # The very text that `digest` is over, and that a bundle holds.
    definition_json: Mapped[str]
    digest: Mapped[str]
    # Only such a version may gate a release.
    activated_by_admin: Mapped[bool] = mapped_column(default=False)
    created_by: Mapped[str]
    created_at: Mapped[CreatedAt]

    suite: Mapped[Suite] = relationship()
    dataset_version: Mapped[DatasetVersion | None] = relationship()

    @cached_property
    def definition(self) -> JsonObject:
        """`name`, `modes`, `dataset_digest`, `checks` and `gate_expiry_days`."""
        definition: JsonObject = decode(self.definition_json)
        return definition

    @cached_property
    def checks(self) -> list[Check]:
        return [Check(check) for check in self.definition["checks"]]

    @property
    def modes(self) -> list[str]:
        return list(self.definition["modes"])
