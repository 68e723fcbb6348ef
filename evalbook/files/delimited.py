"""CSV and TSV."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from importlib.util import find_spec, module_from_spec
from itertools import chain, islice
from typing import Any

from evalbook.files.grid import Line, fill_table
from evalbook.files.names import is_common
from evalbook.files.table import Source, Table, bad_file
from evalbook.files.text import lines_of
from evalbook.rules.limits import MAX_CELL_CHARACTERS

_SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs"}
_SEPARATOR_LINE = re.compile(r'"?sep=([^"\r\n])"?[,;\t]*\s*', re.IGNORECASE)
_SAMPLE_LINES = 200

# The limit on a cell is the module's. With a copy of it, a program that imports EvalBook keeps its own.
_spec: Any = find_spec("_csv")
csv: Any = module_from_spec(_spec)
_spec.loader.exec_module(csv)
csv.field_size_limit(MAX_CELL_CHARACTERS)


def read_delimited(source: Source, usual: str) -> Table:
    """`usual` is the separator that the file's suffix promises."""
    table = Table(source.name, [], iter(()), cells_are_text=True)
    lines = lines_of(source, newline="")
    sample = list(islice(lines, _SAMPLE_LINES))
    if stated := sample and _SEPARATOR_LINE.fullmatch(sample[0]):
        separator, sample[0] = stated[1], "\n"
    else:
        separator = _separator(sample, usual)
    if separator != usual:
        table.note(f"Cells are separated by {_SEPARATORS.get(separator, f'“{separator}”')}.")
    dialect: dict[str, Any] = {"delimiter": separator, "strict": True}
    if _has_space_after(separator, sample):
        dialect["skipinitialspace"] = True
        table.note("The header has a space after each separator, so such spaces were dropped in every row.")
    if separator == "\t":
        if _quotes_are_text(chain(sample, lines)) and "\t" in sample[0]:
            _require_one_reading(source)
            dialect["quoting"] = csv.QUOTE_NONE
            table.note("Quotation marks were kept as part of the text.")
        source.stream.seek(0)
        lines = islice(lines_of(source, newline=""), len(sample), None)
    return fill_table(table, _cells(table, chain(sample, lines), dialect))


def _sample_rows(sample: list[str], separator: str) -> list[list[str]]:
    rows: list[list[str]] = []
    # Reading the file in earnest reports the fault, with its line.
    with suppress(csv.Error):
        rows.extend(filter(None, csv.reader(sample, delimiter=separator, skipinitialspace=True)))
    return rows


def _separator(sample: list[str], usual: str) -> str:
    """The one that splits the most rows into the same number of cells."""
    if not sample or is_common(sample[0].replace('"', "")):
        return usual

    def merit(separator: str) -> tuple[bool, int, bool]:
        rows = _sample_rows(sample, separator)
        widths = Counter(len(row) for row in rows if len(row) > 1)
        splits_header = bool(rows) and len(rows[0]) > 1 and any(map(is_common, rows[0]))
        return splits_header, max(widths.values(), default=0), separator == usual

    return max(_SEPARATORS, key=merit)


def _has_space_after(separator: str, sample: list[str]) -> bool:
    header = next((line for line in sample if separator in line), "").rstrip().rstrip(separator)
    return separator != " " and 0 < header.count(separator) == header.count(f"{separator} ") and header[0] != '"'


def _quotes_are_text(lines: Iterable[str]) -> bool:
    """Many programs write TSV with no quoting at all. Any line may be the first to show it."""
    widths, has_stray_quote = set(), False
    for line in filter(str.strip, lines):
        widths.add(line.count("\t"))
        if len(widths) > 1:
            return False
        if '"' in line and not has_stray_quote:
            try:
                # Each line is a whole row, so a quoted cell would have to end on it.
                list(csv.reader([line], delimiter="\t", strict=True))
            except csv.Error:
                has_stray_quote = True
    return has_stray_quote


def _require_one_reading(source: Source) -> None:
    source.stream.seek(0)
    with suppress(csv.Error):
        rows = csv.reader(lines_of(source, newline=""), delimiter="\t", strict=True)
        if len({len(row) for row in rows if row}) == 1:
            problem = "its quotes could be text, or could enclose a line break and a tab. Save it as CSV or JSONL"
            raise bad_file(source.name, problem)


def _cells(table: Table, lines: Iterable[str], dialect: dict[str, Any]) -> Iterator[Line]:
    reader = csv.reader(lines, **dialect)
    start, has_warned = 1, False
    try:
        for cells in reader:
            end = reader.line_num
            if end > start and not has_warned and _looks_like_rows(cells, dialect["delimiter"]):
                has_warned = True
                table.note(
                    f"Lines {start:,} to {end:,} were read as one row, because quotes enclose the line breaks. "
                    f"If they are separate rows, close the quote on line {start:,}."
                )
            yield start, cells
            start = end + 1
    except csv.Error as error:
        raise bad_file(table.place(start), _explain(error, reader.line_num, start)) from None


def _looks_like_rows(cells: list[str], separator: str) -> bool:
    lines = separator.join(cells).splitlines()
    return len(cells) > 1 and all(line.count(separator) >= len(cells) - 1 for line in lines if line)


def _explain(error: Exception, line: int, start: int) -> str:
    if "field limit" in str(error):
        return f"a cell is longer than {MAX_CELL_CHARACTERS:,} characters, or its quote is never closed"
    if "end of data" in str(error):
        return "a quote opens in this row and is never closed"
    where = f"a quote opens in this row and runs on to line {line:,}, where " if line > start else ""
    return f'{where}text follows a closing quote. Put quotes around the whole cell, and write a quote in it as ""'
