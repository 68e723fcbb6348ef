"""Publishing a dataset version."""

import json
from dataclasses import replace

from sqlalchemy import String, cast, select

from evalbook.accounts.access import Actor
from evalbook.datasets.drafts import Draft, discard_draft
from evalbook.datasets.models import Dataset, DatasetVersion, Example
from evalbook.files.fields import EXAMPLE_FIELDS, FieldMap, MappedTable
from evalbook.files.names import suggested_fields
from evalbook.files.records import Records
from evalbook.files.table import Table
from evalbook.files.text import without_trailing_blanks
from evalbook.platform.bulk import insert_if_absent
from evalbook.platform.database import db, lock, transaction
from evalbook.rules.refusal import Refusal, invalid_field


def example_records(table: Table, fields: FieldMap) -> Records:
    if table.is_bare:
        table = replace(table, rows=without_trailing_blanks(table.rows))
    mapped = MappedTable(table, EXAMPLE_FIELDS, fields)
    if not mapped.mapping.keys() & {"input", "expected", "output"}:
        problem = f"Say which column of {table.name} is the input. It has: {', '.join(table.columns[:30])}."
        if likely := {field: column for field, column in suggested_fields(table.columns).items() if column}:
            problem += f" Perhaps fields should be {json.dumps(likely, ensure_ascii=False)}."
        if len(table.sheets) > 1:
            problem += (
                f" This is sheet “{table.sheet}”; the sheet option chooses among: {', '.join(table.sheets[:30])}."
            )
        raise invalid_field("fields.input", problem, "UNKNOWN_COLUMN")
    return Records.from_table(mapped)


def publish_dataset(
    actor: Actor, name: str, records: Records, *, note: str = "", edit_of: DatasetVersion | None = None
) -> DatasetVersion:
    """Add a version to the dataset of this name, making the dataset if it is new.

    Content that the dataset already has gives that version again, so this is safe to repeat. An edit
    always makes a new version, and is refused if `edit_of` is no longer the latest.
    """
    actor.require("member", "save a dataset")
    draft = Draft(actor, records, note)
    try:
        figures = draft.write()
        if edit_of is not None:
            figures["has_own_ids"] = edit_of.has_own_ids or not _ids_are_positions(draft.id)
        with transaction():
            draft.hold()
            insert_if_absent(Dataset, project_id=actor.project_id, name=name)
            dataset = db.session.scalars(actor.select(Dataset).filter_by(name=name)).one()
            lock(dataset)
            if edit_of is None:
                content = {key: figures[key] for key in ("digest", "outputs_digest", "has_own_ids")}
                twins = select(DatasetVersion).filter_by(dataset_id=dataset.id, **content)
                if twin := db.session.scalar(twins.order_by(DatasetVersion.number.desc()).limit(1)):
                    return twin
            elif edit_of.number != dataset.latest_number:
                message = f"Version {dataset.latest_number} was saved meanwhile. Make the change there."
                raise Refusal("EDIT_CONFLICT", message, status=409)
            version = db.session.get_one(DatasetVersion, draft.id)
            dataset.latest_number += 1
            published = {"dataset_id": dataset.id, "number": dataset.latest_number, "draft_until": None}
            for column, value in (figures | published).items():
                setattr(version, column, value)
            return version
    finally:
        # Does nothing once the draft is published.
        discard_draft(draft.id)


def _ids_are_positions(version_id: int) -> bool:
    """A removal ends this, and outputs that name ids must then be joined by them."""
    moved = (
        select(Example.position).filter_by(version_id=version_id).where(Example.key != cast(Example.position, String))
    )
    return db.session.scalar(moved.limit(1)) is None
