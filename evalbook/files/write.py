"""Rows out, as CSV or JSONL, a line at a time."""

import csv
import re
from collections.abc import Iterable, Iterator

from evalbook.rules.values import Json, JsonObject, encode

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


def unguarded(cell: str) -> str:
    """A cell that `csv_lines` wrote, without the apostrophe that keeps it from being a formula."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def _cell(value: Json) -> str:
    if not isinstance(value, str):
        return "" if value is None else encode(value)
    # UTF-8 cannot hold a lone surrogate.
    text = value if value.isascii() else value.encode(errors="backslashreplace").decode()
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text
