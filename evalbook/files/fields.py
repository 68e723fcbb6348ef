"""Mapping a table's columns to the fields of examples and outputs."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from marshmallow import ValidationError, fields

from evalbook.files.table import Table, bad_file
from evalbook.rules.refusal import invalid_field, suggest
from evalbook.rules.values import Json, JsonObject, parse

EXAMPLE_FIELDS = ("id", "input", "expected", "output", "repeat", "checks")
OUTPUT_FIELDS = ("id", "repeat", "output", "output_metadata", "latency_ms", "usage", "cost_usd")
_STRUCTURED_FIELDS = ("checks", "output_metadata", "usage")

# A field's column or dotted path, several that make an object, or None for "not in this file".
FieldMap = Mapping[str, str | list[str] | None]
ABSENT = object()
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
        self._getters: dict[str, Getter] = {}
        self._used: set[str] = set()
        for name in names:
            columns = chosen[name] if name in chosen else self._column(name)
            if columns is not None:
                self.mapping[name] = columns
                self._getters[name] = self._getter(name, columns)

    def __iter__(self) -> Iterator[tuple[int, JsonObject]]:
        """Each row's number and fields. The columns that no field took are its `metadata`."""
        for number, row in self.table.rows:
            record = {name: value for name, get in self._getters.items() if (value := get(row)) is not ABSENT}
            record["metadata"] = {column: value for column, value in row.items() if column not in self._used}
            if self.table.cells_are_text:
                self._parse_structured(number, record)
            yield number, record

    def _column(self, name: str) -> str | None:
        if name in self.table.columns:
            return name
        return next((column for column in self.table.columns if column.casefold() == name.casefold()), None)

    def _getter(self, field: str, columns: str | list[str]) -> Getter:
        if isinstance(columns, list):
            parts = {column: self._getter(field, column) for column in columns}
            return lambda row: {name: value for name, get in parts.items() if (value := get(row)) is not ABSENT}
        if column := self._column(columns):
            self._used.add(column)
            return lambda row: row.get(column, ABSENT)
        first, *rest = columns.split(".")
        root = self._column(first)
        if root is None:
            problem = f"{self.table.name} has no column “{columns}”. {suggest(columns, self.table.columns)}"
            raise invalid_field(f"fields.{field}", problem, "UNKNOWN_COLUMN")
        return lambda row: _follow(row, [root, *rest])

    def _parse_structured(self, number: int, record: JsonObject) -> None:
        for name in _STRUCTURED_FIELDS:
            if isinstance(record.get(name), str):
                try:
                    record[name] = parse(record[name].strip() or "null")
                except ValueError as error:
                    raise bad_file(self.table.place(number), f"{name} must be JSON: {error}") from None


def _follow(value: Json, path: list[str]) -> Any:
    for step in path:
        if not isinstance(value, dict) or step not in value:
            return ABSENT
        value = value[step]
    return value
