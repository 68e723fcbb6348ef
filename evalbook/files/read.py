"""Opening a file as a table."""

import csv
import io
from collections.abc import Iterator, Mapping
from itertools import chain, islice, zip_longest
from pathlib import PurePath

from evalbook.files.table import Source, Table, bad_file
from evalbook.rules.values import JsonObject, parse

_ROWS_FOR_COLUMNS = 1_000


def read_table(source: Source) -> Table:
    suffix = PurePath(source.name).suffix.lower()
    if suffix in (".csv", ".tsv"):
        reader = csv.reader(_text(source, newline=""), delimiter="," if suffix == ".csv" else "\t")
        header = next(reader)
        rows = ((reader.line_num, dict(zip(header, cells, strict=True))) for cells in reader if cells)
        return Table(source.name, header, rows, cells_are_text=True)
    if suffix == ".jsonl":
        objects = _json_lines(source)
        first = list(islice(objects, _ROWS_FOR_COLUMNS))
        columns = list(dict.fromkeys(key for _, row in first for key in row))
        return Table(source.name, columns, chain(first, objects))
    raise bad_file(source.name, "this kind of file cannot be read")


def read_aligned(sources: Mapping[str, Source]) -> Table:
    """Text files with one value a line, as a table with a column for each."""
    name = " and ".join(source.name for source in sources.values())

    def rows() -> Iterator[tuple[int, JsonObject]]:
        for number, lines in enumerate(zip_longest(*map(_text, sources.values())), 1):
            if None in lines:
                raise bad_file(name, "the files have different numbers of lines")
            yield (
                number,
                {column: line.removesuffix("\n") for column, line in zip(sources, lines, strict=True)},
            )

    return Table(name, list(sources), rows(), cells_are_text=True)


def _text(source: Source, newline: str | None = None) -> io.TextIOWrapper:
    return io.TextIOWrapper(source.stream, encoding=source.encoding or "utf-8-sig", newline=newline)


def _json_lines(source: Source) -> Iterator[tuple[int, JsonObject]]:
    for number, line in enumerate(_text(source), 1):
        if line.strip():
            try:
                yield number, parse(line)
            except ValueError as error:
                raise bad_file(f"{source.name}, line {number:,}", f"this is not JSON: {error}") from None
