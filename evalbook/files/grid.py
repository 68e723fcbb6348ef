"""Rows of cells, from delimited text or a sheet: finding the header and naming each row's cells by it."""

from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice
from statistics import median_high

from evalbook.files.names import is_common
from evalbook.files.table import Table, bad_file
from evalbook.files.text import ENCODING_ADVICE
from evalbook.rules.limits import MAX_COLUMNS
from evalbook.rules.values import Json, JsonObject, as_text, excerpt

Line = tuple[int, list[Json]]
_HEAD_ROWS = 50
_MOST_TITLE_ROWS = 10


def fill_table(table: Table, lines: Iterator[Line]) -> Table:
    """Give `table` the columns and rows that `lines` hold."""
    first = next((line for line in lines if _filled(line[1])), None)
    if first is None:
        raise bad_file(table.name, "this is empty")
    head = [first, *islice(lines, _HEAD_ROWS)]
    number, cells = _header([line for line in head if _filled(line[1])])
    if number != first[0]:
        table.note(f"The header is {table.unit} {number:,}. The title above it was skipped.")
    body = [line for line in head if line[0] > number]
    samples = [row for _, row in body if _filled(row)]
    names = _names(table, number, cells, samples)
    unnamed = {index: f"column {index + 1}" for index, name in enumerate(names) if not name}
    for index, name in unnamed.items():
        names[index] = name
    idle = {name for index, name in unnamed.items() if not any(_filled(row[index : index + 1]) for row in samples)}
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise bad_file(table.place(number), f"two columns are named {excerpt(twice[0])}. Rename one")
    table.columns = [name for name in names if name not in idle]
    table.rows = _rows(table, names, list(unnamed.values()), chain(body, lines))
    return table


def _filled(cells: list[Json]) -> list[Json]:
    return [cell for cell in cells if not isinstance(cell, str) or cell.strip()]


def _header(head: list[Line]) -> Line:
    """The first row, unless a few short ones stand above a wider table."""
    if len(head) > 2 and _is_group_row(head[0][1], head[1][1]):
        return head[1]
    width = median_high(len(_filled(cells)) for _, cells in head)
    # A header needs a row below it.
    for index, line in enumerate(head[: min(_MOST_TITLE_ROWS, len(head) - 2) + 1]):
        filled = _filled(line[1])
        if len(filled) >= min(width, 3):
            above = head[:index]
            has_gap = bool(above) and line[0] > above[-1][0] + 1
            is_header = all(isinstance(cell, str) for cell in filled)
            return line if is_header and all(_is_title(cells, has_gap) for _, cells in above) else head[0]
    return head[0]


def _is_group_row(cells: list[Json], below: list[Json]) -> bool:
    """Merged cells that name groups of the columns below them."""
    words, names = ([as_text(cell) for cell in _filled(row)] for row in (cells, below))
    return len(words) < len(names) and not any(map(is_common, words)) and sum(map(is_common, names)) > 1


def _is_title(cells: list[Json], has_gap: bool) -> bool:
    words = [as_text(cell) for cell in _filled(cells)]
    if has_gap:
        return not all(map(is_common, words))
    # A data frame's header starts with an empty cell, for its index.
    starts_row = bool(_filled(cells[:1]))
    return starts_row and not any(map(is_common, words)) and (len(words) == 1 or words[0].endswith(":"))


def _names(table: Table, number: int, cells: list[Json], samples: list[list[Json]]) -> list[str]:
    names = [as_text(cell).strip() for cell in cells]
    if len(names) > MAX_COLUMNS:
        raise bad_file(table.place(number), f"a file may have at most {MAX_COLUMNS:,} columns")
    if any("\0" in name for name in names):
        raise bad_file(table.place(number), f"the header holds NUL characters. {ENCODING_ADVICE}")
    # A separator may end only the header, or only the rows. In just one row it may be a shifted cell.
    if len(samples) > 1 and len(widths := {len(row) for row in samples}) == 1:
        width = widths.pop()
        if not any(names[width:]) and not any(_filled(row[len(names) :]) for row in samples):
            return (names + [""] * width)[:width]
    return names


def _rows(
    table: Table, names: list[str], unnamed: list[str], lines: Iterator[Line]
) -> Iterator[tuple[int, JsonObject]]:
    width = len(names)
    for number, cells in lines:
        starts_with_text = cells and isinstance(cells[0], str) and cells[0].strip()
        # In a file of one column, a quoted empty cell is a value.
        if not starts_with_text and not _filled(cells) and not (width == 1 and cells == [""] and table.unit == "line"):
            continue
        if len(cells) != width:
            raise bad_file(table.place(number), _ragged(cells, width))
        row = dict(zip(names, cells, strict=False))
        for name in unnamed:
            if _filled([row[name]]):
                table.note(f"A column with no name in the header was named “{name}”.")
            else:
                del row[name]
        yield number, row


def _ragged(cells: list[Json], width: int) -> str:
    if as_text(cells[0]).startswith("```") and len(cells) == 1:
        return "this is a Markdown code fence. Remove it"
    count = f"{len(cells):,} cell{'' if len(cells) == 1 else 's'}"
    cause = "the separator" if len(cells) > width else "a line break"
    return f"this row has {count}, but the header has {width:,}. A cell that holds {cause} needs quotes around it"
