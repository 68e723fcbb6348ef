"""Editing examples, which makes a new version and leaves the old one as it was."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import count

from sqlalchemy import select

from evalbook.accounts.access import Actor
from evalbook.datasets.models import DatasetVersion, Example
from evalbook.datasets.publish import publish_dataset
from evalbook.datasets.read import as_records, stream_examples
from evalbook.files.records import Records
from evalbook.platform.bulk import chunks
from evalbook.platform.database import db
from evalbook.rules.refusal import Refusal, invalid_field
from evalbook.rules.values import JsonObject, excerpt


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
    if unknown := changes.keys() - _present(version_id, list(changes)):
        raise Refusal("NOT_FOUND", f"Version {version.number} has no example {excerpt(min(unknown))}.", status=404)
    new_ids = [str(example["id"]) for example in added if example.get("id")]
    taken = {key for key in _present(version_id, new_ids) if changes.get(key, {}) is not None}
    if taken := taken | {key for key, uses in Counter(new_ids).items() if uses > 1}:
        raise invalid_field("id", f"Another example has the id {excerpt(min(taken))}.", "DUPLICATE_ID")

    def records() -> Iterator[JsonObject]:
        highest_number = max((int(key) for key in new_ids if key.isdecimal()), default=0)
        for example in stream_examples(version_id):
            if example["id"].isdecimal():
                highest_number = max(highest_number, int(example["id"]))
            if (change := changes.get(example["id"], {})) is not None:
                yield from as_records(example | change)
        # After a removal, an added example's row number would be another example's id.
        free_numbers = count(highest_number + 1)
        for example in added:
            yield from as_records(example | {"id": example.get("id") or next(free_numbers)})

    place = ""

    def numbered() -> Iterator[tuple[int, JsonObject]]:
        nonlocal place
        for number, record in enumerate(records(), 1):
            place = record["id"]
            yield number, record

    rows = Records(numbered(), lambda _: f"Example {excerpt(place)}")
    return publish_dataset(actor, version.dataset.name, rows, note=note, edit_of=version)


def _present(version_id: int, keys: list[str]) -> set[str]:
    query = select(Example.key).filter_by(version_id=version_id)
    return {key for chunk in chunks(keys, len) for key in db.session.scalars(query.where(Example.key.in_(chunk)))}
