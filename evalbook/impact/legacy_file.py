"""Reading a file in which each row defines a legacy scorer, reports one of its results, or does both."""

from collections.abc import Iterator
from datetime import UTC, datetime
from difflib import get_close_matches
from typing import NamedTuple

from marshmallow import ValidationError

from evalbook.files.names import fold
from evalbook.files.table import Table, bad_file
from evalbook.impact.meaning import as_microseconds
from evalbook.impact.scales import SCALE_FIELDS, read_scale
from evalbook.impact.schemas import ForeignId
from evalbook.rules.values import Json, JsonObject, as_text, excerpt

MAX_LEGACY_ROWS = 200_000
_MOST_TEXT_CHARACTERS = 20_000
_RESULT_FIELDS = ("id", "subject", "score", "scored_at", "reason")
_FIELDS = ("scorer", "description", *SCALE_FIELDS, *_RESULT_FIELDS)
_ID = ForeignId()


class Definition(NamedTuple):
    scale: JsonObject
    description: str | None


class PastResult(NamedTuple):
    result_id: str | None
    subject: str
    score: Json
    scored_us: int | None
    reason: str | None


class LegacyRow(NamedTuple):
    number: int
    scorer: str
    definition: Definition | None
    result: PastResult | None


def read_legacy_rows(table: Table) -> Iterator[LegacyRow]:
    fields: dict[str, str | None] = {}
    for count, (number, cells) in enumerate(table.rows):
        if count == MAX_LEGACY_ROWS:
            raise bad_file(table.name, f"a file may have at most {MAX_LEGACY_ROWS:,} rows. Import it in parts")
        try:
            fields |= {column: _field_of(column, table) for column in cells if column not in fields}
            named = [(field, value) for column, value in cells.items() if (field := fields[column])]
            row = {field: value.strip() if isinstance(value, str) else value for field, value in named}
            if len(row) < len(named):
                raise ValueError("two columns have the same name, apart from letter case or spaces")
            filled = {field: value for field, value in row.items() if value not in (None, "", [])}
            if filled or any(cells.values()):
                yield _row(number, filled, "score" in row, table)
        except ValueError as error:
            raise bad_file(table.place(number), str(error)) from None


def _field_of(column: str, table: Table) -> str | None:
    name = "_".join(fold(column).replace("-", " ").split())
    if name in _FIELDS:
        return name
    # Passing over a misspelt `lower_is_better` would turn every result round.
    if close := get_close_matches(name[:200], SCALE_FIELDS, n=1, cutoff=0.8) or (
        ["lower_is_better"] if name == "higher_is_better" else []
    ):
        raise ValueError(f"the column {excerpt(column)} is unknown. Did you mean “{close[0]}”?")
    table.note(f"The column {excerpt(column)} was not imported.")
    return None


def _row(number: int, row: JsonObject, has_score_column: bool, table: Table) -> LegacyRow:
    scorer, scale, result = _id(row, "scorer"), read_scale(row), None
    if any(name in row for name in _RESULT_FIELDS if name != "id"):
        if not has_score_column:
            raise ValueError("a result needs a score column, left empty where the scorer gave none")
        result_id = _id(row, "id") if "id" in row else None
        result = PastResult(result_id, _id(row, "subject"), row.get("score"), _time(row, table), _text(row, "reason"))
    elif scale is None:
        raise ValueError("a row needs a scale (min, max and pass_at, or labels) or a result (subject and score)")
    return LegacyRow(number, scorer, Definition(scale, _text(row, "description")) if scale else None, result)


def _id(row: JsonObject, name: str) -> str:
    if name not in row:
        raise ValueError(f"{name} is missing or empty")
    try:
        return str(_ID.deserialize(row[name]))
    except ValidationError:
        raise ValueError(f"{name} must be one line of at most {_ID.max_length} characters, or a whole number") from None


def _text(row: JsonObject, name: str) -> str | None:
    text = as_text(row[name]) if name in row else None
    if text and len(text) > _MOST_TEXT_CHARACTERS:
        raise ValueError(f"{name} may have at most {_MOST_TEXT_CHARACTERS:,} characters")
    return text


def _time(row: JsonObject, table: Table) -> int | None:
    if "scored_at" not in row:
        return None
    try:
        moment = datetime.fromisoformat(row["scored_at"])
        if moment.tzinfo is None:
            table.note("Times without an offset were read as UTC.")
        return as_microseconds(moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC))
    except TypeError, ValueError, OverflowError:
        example = "2026-10-15 or 2026-10-15T12:00:00Z"
        raise ValueError(f"scored_at must be written like {example}, not {excerpt(row['scored_at'])}") from None
