"""Mapping a table's columns to the fields of examples and outputs."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from marshmallow import ValidationError, fields

from evalbook.files.names import fold
from evalbook.files.table import BARE_COLUMN, Table, bad_file
from evalbook.files.write import JSON_CELLS, read_exact_row
from evalbook.rules.refusal import Refusal, invalid_field, suggest
from evalbook.rules.values import Json, JsonObject, parse, unpacked

EXAMPLE_FIELDS = ("id", "input", "expected", "output", "repeat", "checks")
OUTPUT_FIELDS = ("id", "repeat", "output", "output_metadata", "latency_ms", "usage", "cost_usd")
_STRUCTURED_FIELDS = ("checks", "output_metadata", "usage")
_SHEET_ERRORS = frozenset({"#N/A", "#REF!", "#VALUE!", "#DIV/0!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!"})
_DEEPEST_PATH = 4
_INDEX = re.compile(r"-?[0-9]{1,9}")

# A field's column or dotted path, several that make an object, or None for "not in this file".
FieldMap = Mapping[str, str | list[str] | None]
ABSENT = sentinel("ABSENT")
Getter = Callable[[JsonObject], Any]


class FieldMapField(fields.Field[FieldMap]):
    def __init__(self, names: Sequence[str], **options: Any) -> None:
        super().__init__(metadata={"type": "object", "description": f"Columns for: {', '.join(names)}."}, **options)
        self.names = names

    def _deserialize(self, value: Any, *_: Any, **__: Any) -> FieldMap:
        if not isinstance(value, dict):
            raise ValidationError("Must map field names to columns.")
        for name, columns in value.items():
            if name not in self.names:
                raise ValidationError({name: [f"Unknown field. {suggest(str(name), self.names)}"]})
            listed = columns if isinstance(columns, list) and columns else [columns]
            if columns is not None and not all(isinstance(column, str) for column in listed):
                raise ValidationError({name: ["Must be a column's name or a list of them."]})
        return value


class MappedTable:
    """A table whose rows come as the given fields. A field that a row lacks is left out of it."""

    def __init__(self, table: Table, names: Sequence[str], chosen: FieldMap) -> None:
        self.table = table
        self.mapping: dict[str, str | list[str]] = {}
        self._names, self._chosen = names, chosen
        if table.is_bare and not any(chosen.values()):
            self._chosen = {"input" if "input" in names else "output": BARE_COLUMN, **chosen}
        self._is_exact = table.cells_are_text and JSON_CELLS in table.columns
        # Paths that some row has had, and the field of each that none has had yet.
        self._found: set[str] = set()
        self._awaited: dict[str, str] = {}
        self._bind()

    def __iter__(self) -> Iterator[tuple[int, JsonObject]]:
        """Each row's number and fields. The columns that no field took are its `metadata`."""
        first_row = None
        for number, row in self.table.rows:
            if len(self.table.columns) != self._bound_columns:
                self._bind()
            first_row = first_row or row
            try:
                record = self._record(read_exact_row(row) if self._is_exact else row)
            except ValueError as error:
                raise bad_file(self.table.place(number), str(error)) from None
            yield number, record
        for path, field in self._awaited.items():
            if first_row is not None and path not in self._found:
                raise self._unknown(field, path, list(values_by_path(first_row)))

    def _bind(self) -> None:
        self._bound_columns = len(self.table.columns)
        self._getters: dict[str, Getter] = {}
        self._used: set[str] = set()
        for name in self._names:
            columns = self._chosen[name] if name in self._chosen else self._default_column(name)
            if columns is not None:
                self.mapping[name] = columns
                self._getters[name] = self._getter(name, columns)
        self._metadata_column = self._column("metadata")
        if self.mapping.get("output", ABSENT) == self.mapping.get("expected"):
            self.table.note("The output and the expected value are the same column, so it is compared with itself.")

    def _default_column(self, name: str) -> str | None:
        # The API and a report's export call an id `example_id`. Missing it would join outputs by order.
        return self._column(name) or (self._column("example_id") if name == "id" else None)

    def _record(self, row: JsonObject) -> JsonObject:
        record = {name: value for name, get in self._getters.items() if (value := get(row)) is not ABSENT}
        record["metadata"] = metadata = {column: value for column, value in row.items() if column not in self._used}
        if self._metadata_column in metadata:
            record["metadata"] = _with_own_metadata(metadata, self._metadata_column)
        if self.table.cells_are_text:
            self._parse_structured(record)
        if self.table.cells_are_text and not self._is_exact:
            if isinstance(cell := record.get("expected"), str) and not cell.strip():
                self._drop_unfilled(record)
            self._drop_sheet_errors(record)
        return record

    def _drop_sheet_errors(self, record: JsonObject) -> None:
        """Two lookups that both failed would match each other."""
        for name in ("expected", "output"):
            if isinstance(cell := record.get(name), str) and cell in _SHEET_ERRORS:
                del record[name]
                self.table.note(f"Rows whose {name} cell is the spreadsheet error {cell} have no {name} value.")

    def _drop_unfilled(self, record: JsonObject) -> None:
        """An empty output would match a cell that nobody filled in."""
        del record["expected"]
        self.table.note("Rows whose expected cell is blank have no expected value.")
        if record.get("output") == "":
            del record["output"]
            self.table.note("Where the output is empty too, the row has no output.")

    def _column(self, name: str) -> str | None:
        if name in self.table.columns:
            return name
        return next((column for column in self.table.columns if fold(column) == fold(name)), None)

    def _getter(self, field: str, columns: str | list[str]) -> Getter:
        if isinstance(columns, list):
            parts = {column: self._getter(field, column) for column in columns}
            return lambda row: {name: value for name, get in parts.items() if (value := get(row)) is not ABSENT}
        if (column := self._column(columns)) is not None:
            self._used.add(column)
            self._found.add(columns)
            return lambda row: row.get(column, ABSENT)
        self._awaited[columns] = field
        steps = columns.split(".")
        # A column's own name may hold dots.
        for length in range(min(len(steps) - 1, _DEEPEST_PATH), 0, -1):
            if (root := self._column(".".join(steps[:length]))) is not None:
                return self._path_getter(columns, [root, *steps[length:]])
        if not self.table.may_grow:
            raise self._unknown(field, columns, self.table.columns)
        return lambda _: ABSENT

    def _path_getter(self, path: str, steps: list[str]) -> Getter:
        def get(row: JsonObject) -> Any:
            value = _follow(row, steps)
            if value is not ABSENT:
                self._found.add(path)
            return value

        return get

    def _unknown(self, field: str, path: str, known: list[str]) -> Refusal:
        problem = f"{self.table.name} has no column “{path}”. {suggest(path, known)}"
        return invalid_field(f"fields.{field}", problem, "UNKNOWN_COLUMN")

    def _parse_structured(self, record: JsonObject) -> None:
        for name in _STRUCTURED_FIELDS:
            if isinstance(record.get(name), str):
                try:
                    record[name] = parse(record[name].strip() or "null")
                except ValueError as error:
                    raise ValueError(f"{name} must be JSON: {error}") from None
        if isinstance(cell := record.get("input"), str) and not self._is_exact:
            value = unpacked(cell)
            if value is not cell and (isinstance(value, dict) or _is_chat(value)):
                record["input"] = value
                self.table.note("Inputs that hold a JSON object or chat messages were read as such, not as text.")


def values_by_path(row: JsonObject, depth: int = _DEEPEST_PATH) -> JsonObject:
    """A row's cells, each followed by what the dotted paths into its objects lead to."""
    values = {}
    for key, cell in row.items():
        values[key] = cell
        if depth > 1 and isinstance(inner := unpacked(cell), dict):
            # No path leads through a key that has a dot of its own.
            reachable = {name: value for name, value in inner.items() if "." not in name}
            values |= {f"{key}.{path}": value for path, value in values_by_path(reachable, depth - 1).items()}
    return values


def _is_chat(value: Json) -> bool:
    return bool(value) and all(isinstance(message, dict) and "role" in message for message in value)


def _with_own_metadata(columns: JsonObject, name: str) -> JsonObject:
    """The other columns, with the keys of a `metadata` column's object among them unless any would clash."""
    others = {column: value for column, value in columns.items() if column != name}
    own = unpacked(columns[name])
    if own is None or own == "":
        return others
    return own | others if isinstance(own, dict) and others.keys().isdisjoint(own) else columns


def _follow(value: Json, path: list[str]) -> Any:
    for step in path:
        value = unpacked(value)
        if isinstance(value, dict) and step in value:
            value = value[step]
        elif isinstance(value, list) and _INDEX.fullmatch(step) and -len(value) <= int(step) < len(value):
            value = value[int(step)]
        else:
            return ABSENT
    return value
