from datetime import datetime
from typing import Any

from sqlalchemy import ForeignKey, Index, UniqueConstraint, text
from sqlalchemy.orm import Mapped, mapped_column, relationship

from evalbook.accounts.models import InProject
from evalbook.platform.columns import IDS_NEVER_REUSED, CreatedAt, JsonText, Model

_BRINGS_CHECKS = text("checks_json != '[]'")


class Dataset(InProject):
    __tablename__ = "datasets"
    __table_args__ = (UniqueConstraint("project_id", "name"), IDS_NEVER_REUSED)

    name: Mapped[str]
    latest_number: Mapped[int] = mapped_column(default=0)
    created_at: Mapped[CreatedAt]


class DatasetVersion(InProject):
    """A draft that nobody can see until it gets its dataset and number. After that it never changes."""

    __tablename__ = "dataset_versions"
    __table_args__ = (UniqueConstraint("dataset_id", "number"), IDS_NEVER_REUSED)

    dataset_id: Mapped[int | None] = mapped_column(ForeignKey("datasets.id"))
    number: Mapped[int | None]
    # A draft is abandoned once this has passed.
    draft_until: Mapped[datetime | None] = mapped_column(index=True)
    digest: Mapped[str] = mapped_column(default="")
    example_count: Mapped[int] = mapped_column(default=0)
    # False where the ids are only row numbers, which outputs must not be joined on.
    has_own_ids: Mapped[bool] = mapped_column(default=False)
    metadata_fields: Mapped[Any] = mapped_column(JsonText, default=list)
    output_count: Mapped[int] = mapped_column(default=0)
    outputs_digest: Mapped[str] = mapped_column(default="")
    note: Mapped[str]
    created_by: Mapped[str]
    created_at: Mapped[CreatedAt]

    dataset: Mapped[Dataset] = relationship()


class Example(Model):
    __tablename__ = "examples"
    __table_args__ = (
        UniqueConstraint("version_id", "key"),
        # Or a suite's page would read a whole dataset to learn that no example brings a check.
        Index(None, "version_id", sqlite_where=_BRINGS_CHECKS, postgresql_where=_BRINGS_CHECKS),
    )

    version_id: Mapped[int] = mapped_column(ForeignKey("dataset_versions.id"), primary_key=True)
    position: Mapped[int] = mapped_column(primary_key=True)
    key: Mapped[str]
    metadata_json: Mapped[str]
    checks_json: Mapped[str]
    expected_json: Mapped[str]
    input_json: Mapped[str]


class ExampleOutput(Model):
    """An output that came in the dataset's own file. `repeat` is as the file counts, from 0 or 1."""

    __tablename__ = "example_outputs"
    __table_args__ = ()

    version_id: Mapped[int] = mapped_column(ForeignKey("dataset_versions.id"), primary_key=True)
    position: Mapped[int] = mapped_column(primary_key=True)
    repeat: Mapped[int] = mapped_column(primary_key=True)
    output_json: Mapped[str]
