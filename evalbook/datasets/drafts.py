"""Writing a version's examples in chunks, unseen until it is published."""

from collections.abc import Iterator
from datetime import timedelta

from sqlalchemy import delete, select, update

from evalbook.accounts.access import Actor
from evalbook.datasets.models import DatasetVersion, Example, ExampleOutput
from evalbook.datasets.rows import ExampleRow, example_rows
from evalbook.files.records import Records
from evalbook.platform.bulk import chunks, delete_in_chunks, fetch_rows, insert_rows
from evalbook.platform.database import add, changed_rows, db, transaction
from evalbook.rules.digests import LineDigest
from evalbook.rules.evidence import example_line
from evalbook.rules.refusal import Refusal
from evalbook.rules.times import now
from evalbook.rules.values import JsonObject, excerpt

_DRAFT_LIFE = timedelta(minutes=5)
_MOST_METADATA_FIELDS = 200
_EXAMPLE_COLUMNS = ("version_id", "position", "key", "input_json", "expected_json", "metadata_json", "checks_json")
# An example's position, input, expected value and checks.
_First = tuple[int, str, str, str]


class Draft:
    def __init__(self, actor: Actor, records: Records, note: str) -> None:
        self._records = records
        self._digest, self._outputs_digest = LineDigest(), LineDigest()
        self._example_count = self._output_count = 0
        self._has_own_ids = False
        self._metadata_fields: JsonObject = {}
        with transaction():
            self.id = add(
                DatasetVersion(
                    project_id=actor.project_id,
                    note=note,
                    created_by=actor.name,
                    draft_until=now() + _DRAFT_LIFE,
                )
            ).id

    def write(self) -> JsonObject:
        """Store every record, and return the version's figures."""
        for chunk in chunks(self._rows(), ExampleRow.size):
            self._write_chunk(chunk)
        if not self._example_count:
            raise Refusal("NO_EXAMPLES", "There are no examples here. A dataset needs at least one.")
        return {
            "digest": self._digest.value,
            "outputs_digest": self._outputs_digest.value,
            "example_count": self._example_count,
            "output_count": self._output_count,
            "has_own_ids": self._has_own_ids,
            "metadata_fields": list(self._metadata_fields)[:_MOST_METADATA_FIELDS],
        }

    def hold(self) -> None:
        """Keep the sweeper off this draft. Call it first in every transaction that writes to it."""
        alive = update(DatasetVersion).filter_by(id=self.id).where(DatasetVersion.draft_until > now())
        if not changed_rows(alive.values(draft_until=now() + _DRAFT_LIFE)):
            raise Refusal("IMPORT_ABANDONED", "The import stalled and was given up. Send it again.", status=409)

    def _rows(self) -> Iterator[ExampleRow]:
        without_input, first_without_input = 0, 0
        for row, record in example_rows(self._records):
            if len(self._metadata_fields) < _MOST_METADATA_FIELDS:
                self._metadata_fields.update(dict.fromkeys(record.get("metadata") or ()))
            if row.input_json in ("null", '""'):
                without_input += 1
                first_without_input = first_without_input or row.number
            yield row
        # Such a row is often a line of totals or units, which would count against every check.
        if without_input and "input" in (self._records.mapped or ()):
            others = f" and {without_input - 1:,} more" if without_input > 1 else ""
            self._records.notes.append(
                f"Kept although the input is empty: {self._records.place(first_without_input)}{others}."
            )

    def _write_chunk(self, chunk: list[ExampleRow]) -> None:
        known = self._earlier_examples([row.key or str(self._example_count + i) for i, row in enumerate(chunk, 1)])
        examples, outputs = [], []
        for row in chunk:
            key = row.key or str(self._example_count + 1)
            if key in known:
                self._require_repeat_of(known[key], row, key)
            else:
                self._example_count += 1
                self._has_own_ids |= row.key is not None
                known[key] = (self._example_count, row.input_json, row.expected_json, row.checks_json)
                values = (key, row.input_json, row.expected_json, row.metadata_json, row.checks_json)
                self._digest.add(example_line(*values))
                examples.append((self.id, self._example_count, *values))
            if row.output_json is not None:
                output = (known[key][0], 1 if row.repeat is None else row.repeat, row.output_json)
                self._outputs_digest.add(f"{output[0]} {output[1]} {output[2]}")
                outputs.append((self.id, *output))
        with transaction():
            self.hold()
            insert_rows(Example, _EXAMPLE_COLUMNS, examples)
            stored = insert_rows(ExampleOutput, ("version_id", "position", "repeat", "output_json"), outputs)
            if stored < len(outputs):
                raise self._repeated_repeat(chunk)
        self._output_count += stored

    def _earlier_examples(self, keys: list[str]) -> dict[str, _First]:
        if not self._example_count:
            return {}
        query = select(Example.key, Example.position, Example.input_json, Example.expected_json, Example.checks_json)
        found = fetch_rows(query.filter_by(version_id=self.id).where(Example.key.in_(keys)))
        return {row[0]: row[1:] for row in found}

    def _require_repeat_of(self, first: _First, row: ExampleRow, key: str) -> None:
        if row.repeat is None:
            problem = f"the id {excerpt(key)} is used twice. If these rows are repeats, map the repeat field"
            raise self._records.refusal(row.number, problem, "DUPLICATE_ID")
        if first[1:3] != (row.input_json, row.expected_json) or row.checks_json not in (first[3], "[]"):
            problem = f"this repeat of {excerpt(key)} has another input, expected value or checks than its first"
            raise self._records.refusal(row.number, problem, "DUPLICATE_ID")

    def _repeated_repeat(self, chunk: list[ExampleRow]) -> Refusal:
        seen: set[tuple[str | None, int | None]] = set()
        for row in chunk:
            if row.key and (row.key, row.repeat) in seen:
                problem = f"repeat {row.repeat} of {excerpt(row.key)} is there twice"
                return self._records.refusal(row.number, problem, "DUPLICATE_ID")
            seen.add((row.key, row.repeat))
        problem = "from here on, an id and repeat is there for the second time"
        return self._records.refusal(chunk[0].number, problem, "DUPLICATE_ID")


def discard_draft(version_id: int) -> None:
    draft = update(DatasetVersion).filter_by(id=version_id, number=None)
    with transaction():
        if not changed_rows(draft.values(draft_until=now() - _DRAFT_LIFE)):
            return
    delete_in_chunks(ExampleOutput, ExampleOutput.version_id == version_id)
    delete_in_chunks(Example, Example.version_id == version_id)
    with transaction():
        changed_rows(delete(DatasetVersion).filter_by(id=version_id))


def abandoned_drafts() -> list[int]:
    return list(db.session.scalars(select(DatasetVersion.id).where(DatasetVersion.draft_until < now())))
