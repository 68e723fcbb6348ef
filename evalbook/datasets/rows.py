"""Turning an incoming record into an example that can be stored."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from marshmallow import ValidationError

from evalbook.files.records import Records, encode_field, read_repeat
from evalbook.rules.limits import MAX_ROWS
from evalbook.rules.validation import refusal_from, text_id
from evalbook.rules.values import JsonObject, decode, encode
from evalbook.scorers.check_schema import ExampleCheckSchema

EXAMPLE_KEYS = frozenset({"id", "input", "expected", "metadata", "checks", "output", "repeat"})
_own_checks = ExampleCheckSchema(many=True)


class ExampleRow(NamedTuple):
    number: int
    key: str | None
    input_json: str
    expected_json: str
    metadata_json: str
    checks_json: str
    repeat: int | None
    output_json: str | None

    def size(self) -> int:
        return len(self.input_json) + len(self.expected_json) + len(self.metadata_json) + len(self.output_json or "")


def example_rows(records: Records) -> Iterator[tuple[ExampleRow, JsonObject]]:
    """Each with the record that it was made of. A faulty one is refused with its place."""
    for count, (number, record) in enumerate(records.rows, 1):
        try:
            if count > MAX_ROWS:
                raise ValueError(f"a dataset may have at most {MAX_ROWS:,} rows")
            row = example_row(number, record)
            if row.repeat is not None and row.key is None:
                raise ValueError("a row with a repeat needs an id, to tell which example it repeats")
        except ValueError as error:
            raise records.refusal(number, str(error)) from None
        yield row, record


def example_row(number: int, record: JsonObject) -> ExampleRow:
    """A ValueError says what is wrong with the record."""
    if not isinstance(record.get("metadata"), dict | None):
        raise ValueError("metadata must be an object")
    key = record.get("id")
    return ExampleRow(
        number,
        None if key is None or key == "" else text_id(key),
        encode_field(record, "input") or "null",
        encode_field(record, "expected") or "null",
        (record.get("metadata") and encode_field(record, "metadata")) or "{}",
        _valid_checks(encode_field(record, "checks") or "[]"),
        read_repeat(record, first=0),
        encode_field(record, "output"),
    )


@lru_cache(maxsize=1024)
def _valid_checks(checks_json: str) -> str:
    checks = decode(checks_json)
    if not isinstance(checks, list):
        raise ValueError("checks must be a list")
    try:
        return encode(_own_checks.load(checks))
    except ValidationError as error:
        raise ValueError(f"checks.{refusal_from(error).message}") from None
