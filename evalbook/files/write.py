"""Rows out, as CSV or JSONL, a line at a time."""

import csv
import re
from collections.abc import Iterable, Iterator

from evalbook.rules.values import Json, JsonObject, encode, parse, visible

# The column of an exact export that names the row's cells which hold JSON rather than text.
JSON_CELLS = "json_cells"
# Text that already has apostrophes before such a sign gets one more, so that taking one off is always right.
_FORMULA = re.compile(r"'*(?:[\t\r]|\s*[=+\-@])")
_NUMBER = re.compile(r"-[0-9]+(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?")


class _Echo:
    """A file for `csv.writer`, whose `writerow` returns what `write` does."""

    def write(self, line: str) -> str:
        return line


def csv_lines(columns: list[str], rows: Iterable[JsonObject]) -> Iterator[str]:
    """Null is an empty cell, other values than text are JSON, and no cell runs as a formula."""
    writer = csv.writer(_Echo())
    yield writer.writerow(map(_cell, columns))
    for row in rows:
        yield writer.writerow([_cell(row.get(column)) for column in columns])


def jsonl_lines(rows: Iterable[JsonObject]) -> Iterator[str]:
    return (encode(row) + "\n" for row in rows)


def exact_row(row: JsonObject) -> JsonObject:
    """A row for `csv_lines` that `read_exact_row` gives back, types included."""
    as_json = [name for name, value in row.items() if not isinstance(value, str) or visible(value) != value]
    escaped = {name: visible(encode(row[name])) for name in as_json if row[name] is not None}
    return row | escaped | {JSON_CELLS: " ".join(as_json)}


def read_exact_row(cells: JsonObject) -> JsonObject:
    """A null is left out. A ValueError says which cell is no longer JSON."""
    row = {name: _unguarded(cell) for name, cell in cells.items()}
    for name in str(row.pop(JSON_CELLS)).split():
        if isinstance(cell := row.get(name), str):
            try:
                row[name] = parse(cell or "null")
            except ValueError as error:
                raise ValueError(f"{JSON_CELLS} says that {name} holds JSON, but it does not: {error}") from None
    return {name: value for name, value in row.items() if value is not None}


def _unguarded(cell: Json) -> Json:
    return cell[1:] if isinstance(cell, str) and cell.startswith("'") and _FORMULA.match(cell) else cell


def _cell(value: Json) -> str:
    if not isinstance(value, str):
        return "" if value is None else encode(value)
    # UTF-8 cannot hold a lone surrogate.
    text = value if value.isascii() else value.encode(errors="backslashreplace").decode()
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text
