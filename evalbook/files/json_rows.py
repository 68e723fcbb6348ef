"""JSON and JSONL as a table, whose columns are the keys of its objects."""

from collections.abc import Iterator
from itertools import chain, islice

from evalbook.files.json_values import document_values, line_values
from evalbook.files.names import fold, is_common
from evalbook.files.table import BARE_COLUMN, Source, Table, bad_file
from evalbook.files.text import open_text
from evalbook.rules.limits import MAX_COLUMNS
from evalbook.rules.values import Json, JsonObject, excerpt

Values = Iterator[tuple[int, Json]]
_ROWS_FOR_COLUMNS = 200


def read_json(source: Source, *, by_line: bool) -> Table:
    """Either suffix may hold an array, a value a line, or indented objects one after another."""
    table = Table(source.name, [], iter(()))
    start = start_of(source)
    values = line_values(source) if by_line and not start.startswith(("[", "{\n")) else document_values(source)
    head = list(islice(values, 2))
    if not head:
        raise bad_file(source.name, "this is empty")
    values = chain(head, values)
    if isinstance(head[0][1], str):
        table.columns, table.is_bare, table.rows = [BARE_COLUMN], True, _bare_rows(table, values)
        return table
    if len(head) == 1 and not start.startswith("[") and (key := _key_of_rows(table, head[0][1])) is not None:
        table.note(f"The rows are the items of “{key}”. The rest of the file was skipped.")
        table.unit, values = "item", enumerate(head[0][1][key], 1)
    table.rows = _object_rows(table, values)
    table.may_grow = len(table.peek(_ROWS_FOR_COLUMNS)) == _ROWS_FOR_COLUMNS
    return table


def start_of(source: Source) -> str:
    source.stream.seek(0)
    with open_text(source) as text:
        start = text.read(1_000).lstrip()
    source.stream.seek(0)
    return start


def _key_of_rows(table: Table, value: Json) -> str | None:
    """Where a file is one object that wraps its rows, such as {"examples": [...]}."""
    # promptfoo's test is one row, though it holds a list.
    if not isinstance(value, dict) or "assert" in value or any(is_common(key) and fold(key) != "id" for key in value):
        return None
    keys = [key for key, items in value.items() if isinstance(items, list) and items and isinstance(items[0], dict)]
    if len(keys) > 1:
        raise bad_file(table.name, f"the rows could be in {' or '.join(map(excerpt, keys[:5]))}. Save only one list")
    return keys[0] if keys else None


def _bare_rows(table: Table, values: Values) -> Iterator[tuple[int, JsonObject]]:
    for number, value in values:
        if not isinstance(value, str):
            raise bad_file(table.place(number), "the first row is text, so every row must be")
        yield number, {BARE_COLUMN: value}


def _object_rows(table: Table, values: Values) -> Iterator[tuple[int, JsonObject]]:
    known: set[str] = set()
    spellings: dict[str, str] = {}
    for number, row in values:
        if not isinstance(row, dict):
            raise bad_file(table.place(number), 'a row must be an object, such as {"input": "…"}')
        if not known.issuperset(row):
            renamed = {}
            for key, value in row.items():
                column = key if key in known else spellings.setdefault(fold(key), key)
                # A row that has both spellings means two columns.
                if column != key and (column in row or column in renamed):
                    column = key
                if column != key:
                    table.note(f"The key {excerpt(key)} was read as {excerpt(column)}.")
                elif key not in known:
                    known.add(key)
                    table.columns.append(key)
                renamed[column] = value
            if len(known) > MAX_COLUMNS:
                raise bad_file(table.place(number), f"a file may have at most {MAX_COLUMNS:,} different keys")
            row = renamed
        yield number, row
