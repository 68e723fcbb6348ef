"""Editing examples, which makes a new version and leaves the old one as it was."""

from collections.abc import Iterator, Mapping, Sequence

from sqlalchemy import select

from evalbook.accounts.access import Actor
from evalbook.datasets.models import DatasetVersion, Example
from evalbook.datasets.publish import publish_dataset
from evalbook.datasets.read import as_records, stream_examples
from evalbook.files.records import Records
from evalbook.platform.database import db
from evalbook.rules.refusal import not_found
from evalbook.rules.values import JsonObject


def edit_dataset(
    actor: Actor,
    version: DatasetVersion,
    *,
    changed: Mapping[str, JsonObject | None] | None = None,
    added: Sequence[JsonObject] = (),
    note: str,
) -> DatasetVersion:
    """`changed` maps an example's id to the fields that replace its own, or to None to remove it."""
    changes, version_id = changed or {}, version.id
    present = select(Example.key).filter_by(version_id=version_id)
    if len(db.session.scalars(present.where(Example.key.in_(changes))).all()) < len(changes):
        raise not_found("example")

    def records() -> Iterator[JsonObject]:
        highest_number = 0
        for example in stream_examples(version_id):
            if example["id"].isdecimal():
                highest_number = max(highest_number, int(example["id"]))
            if (change := changes.get(example["id"], {})) is not None:
                yield from as_records(example | change)
        # After a removal, an added example's row number would be another example's id.
        for number, example in enumerate(added, highest_number + 1):
            yield from as_records(example | {"id": example.get("id") or number})

    numbered = Records(enumerate(records(), 1), lambda number: f"Row {number:,}")
    return publish_dataset(actor, version.dataset.name, numbered, note=note, edit_of=version)
