"""Text files: their lines, and tables with one value a line."""

import codecs
import io
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import zip_longest

from evalbook.files.table import BARE_COLUMN, Source, Table, bad_file
from evalbook.rules.limits import MAX_ROW_CHARACTERS
from evalbook.rules.refusal import Refusal, invalid_field
from evalbook.rules.values import JsonObject, excerpt

_MOST_TRAILING_BLANKS = 10_000
ENCODING_ADVICE = (
    "Save it as UTF-8, or set the encoding option. From Excel on Windows, a CSV is usually "
    "Western (Windows), which is cp1252, and “Unicode Text” is UTF-16"
)


class _Borrowed(io.TextIOWrapper):
    def close(self) -> None:
        """The stream is its owner's to close, and may be read again."""


@contextmanager
def open_text(source: Source, newline: str | None = None) -> Iterator[io.TextIOWrapper]:
    try:
        encoding = codecs.lookup(source.encoding or "utf-8").name
        text = _Borrowed(source.stream, encoding="utf-8-sig" if encoding == "utf-8" else encoding, newline=newline)
    except LookupError, ValueError:
        problem = f"{excerpt(source.encoding)} is not a text encoding. Try utf-8, cp1252 or utf-16."
        raise invalid_field("encoding", problem) from None
    try:
        yield text
    except UnicodeError:
        problem = f"this is not {source.encoding or 'UTF-8'} text. {ENCODING_ADVICE}."
        raise Refusal("BAD_FILE", f"{source.name}: {problem}", fields={"encoding": [ENCODING_ADVICE]}) from None


def lines_of(source: Source, newline: str | None = None) -> Iterator[str]:
    with open_text(source, newline) as text:
        number = 0
        while line := text.readline(MAX_ROW_CHARACTERS + 1):
            number += 1
            if len(line) > MAX_ROW_CHARACTERS:
                raise too_long(source, number)
            yield line


def too_long(source: Source, line: int) -> Refusal:
    return bad_file(f"{source.name}, line {line:,}", f"a row may have at most {MAX_ROW_CHARACTERS:,} characters")


def read_lines(source: Source) -> Table:
    """Every line is a row, an empty one too, because it may be an empty output."""
    rows = ((number, {BARE_COLUMN: line.removesuffix("\n")}) for number, line in enumerate(lines_of(source), 1))
    table = Table(source.name, [BARE_COLUMN], rows, is_bare=True)
    table.note(f"{source.name} was read as plain text, one value a line.")
    return table


def read_aligned(sources: Mapping[str, Source]) -> Table:
    """Text files with one value a line, as a table with a column for each."""

    def rows() -> Iterator[tuple[int, JsonObject]]:
        for number, lines in enumerate(zip_longest(*map(lines_of, sources.values())), 1):
            if None in lines and any(line and line.strip() for line in lines):
                raise _uneven(sources)
            yield number, {column: (line or "").removesuffix("\n") for column, line in zip(sources, lines, strict=True)}

    name = " and ".join(source.name for source in sources.values())
    return Table(name, list(sources), without_trailing_blanks(rows()))


def without_trailing_blanks(rows: Iterator[tuple[int, JsonObject]]) -> Iterator[tuple[int, JsonObject]]:
    """Blank lines keep their place only if something follows them."""
    blanks: list[tuple[int, JsonObject]] = []
    for number, row in rows:
        if any(map(str.strip, row.values())) or len(blanks) == _MOST_TRAILING_BLANKS:
            yield from blanks
            blanks.clear()
            yield number, row
        else:
            blanks.append((number, row))


def _uneven(sources: Mapping[str, Source]) -> Refusal:
    counts = []
    for source in sources.values():
        source.stream.seek(0)
        counts.append(f"{source.name} has {sum(1 for _ in lines_of(source)):,}")
    return Refusal("BAD_FILE", f"The files need the same number of lines, but {' and '.join(counts)}.")
