"""Form controls made from marshmallow fields, so that a new scorer or option needs no work on the form."""

from collections.abc import Iterator, Mapping
from itertools import count, takewhile
from typing import Any

from marshmallow import Schema, fields, missing, validate

from evalbook.rules.values import Json, JsonObject
from evalbook.web.suite_entries import (
    Checkbox,
    Choice,
    Control,
    Entry,
    Form,
    JsonEntry,
    NumberEntry,
    PercentEntry,
    validator_of,
)

_PERCENTAGES = ("min_pass_rate", "confidence")


def control_for(name: str, field: fields.Field[Any]) -> Control:
    if isinstance(field, fields.Nested):
        return Items(field, fields.Nested(type(field.schema))) if field.many else Group(field.schema, field)
    if isinstance(field, fields.List):
        return Items(field, field.inner)
    if isinstance(field, fields.Dict):
        is_document = field.value_field is None and (field.metadata.get("multiline") or "schema" in name)
        return JsonEntry(field, multiline=True) if is_document else Pairs(field)
    return _single_control(name, field)


def _single_control(name: str, field: fields.Field[Any]) -> Control:
    if isinstance(field, fields.Boolean):
        has_two_states = isinstance(field.load_default, bool)
        return Checkbox(field) if has_two_states else Choice(field, {"yes": True, "no": False})
    if one_of := validator_of(field, validate.OneOf):
        return Choice(field, {str(choice): choice for choice in one_of.choices})
    if name in _PERCENTAGES or field.metadata.get("percent"):
        return PercentEntry(field)
    return NumberEntry(field) if isinstance(field, fields.Number) else Entry(field)


class Group(Control):
    """A control for each field of a schema, except those in `without`."""

    kind = "group"

    def __init__(self, schema: Schema, field: fields.Field[Any] | None = None, without: tuple[str, ...] = ()) -> None:
        super().__init__(field or fields.Raw())
        named = {inner.data_key or name: inner for name, inner in schema.load_fields.items()}
        self.controls = {name: control_for(name, inner) for name, inner in named.items() if name not in without}

    def parts(self) -> Mapping[str, Control]:
        return self.controls

    def fill(self, value: Json) -> None:
        for name, control in self.controls.items():
            if value and value.get(name) is not None:
                control.fill(value[name])

    def read(self, form: Form, name: str) -> None:
        for inner, control in self.controls.items():
            control.read(form, f"{name}.{inner}" if name else inner)

    def value(self) -> Json:
        values = {name: control.value() for name, control in self.controls.items()}
        return {name: value for name, value in values.items() if value is not missing} or missing


def row_names(form: Form, name: str) -> Iterator[str]:
    return takewhile(lambda row: f"{row}:row" in form, (f"{name}.{index}" for index in count()))


class Items(Control):
    """A list, as a row for each item and a blank one. Emptying a row removes it."""

    kind = "items"

    def __init__(self, field: fields.Field[Any], inner: fields.Field[Any]) -> None:
        super().__init__(field)
        self.inner = inner
        self.rows: list[Control] = []
        # To a scorer, a list that is empty may mean something else than none.
        self.saved_empty = False

    def new_row(self) -> Control:
        return control_for("", self.inner)

    def parts(self) -> Mapping[str, Control]:
        return {str(index): row for index, row in enumerate(self.rows)}

    def fill(self, value: Json) -> None:
        self.saved_empty = not value
        self.rows = [self.new_row() for _ in value]
        for row, item in zip(self.rows, value, strict=True):
            row.fill(item)

    def read(self, form: Form, name: str) -> None:
        self.saved_empty = f"{name}:empty" in form
        for row_name in row_names(form, name):
            row = self.new_row()
            row.read(form, row_name)
            if row.is_set():
                self.rows.append(row)
        if form.get("action") == f"suggest {name}":
            for item in self.suggested:
                self.rows.append(self.new_row())
                self.rows[-1].fill(item)

    @property
    def suggested(self) -> list[Json]:
        """What the field proposes, and the list does not hold yet."""
        return [
            item for item in self.field.metadata.get("suggestion", ()) if all(row.value() != item for row in self.rows)
        ]

    def value(self) -> Json:
        items = [item for row in self.rows if (item := row.value()) is not missing]
        return items if items or self.saved_empty else missing


class Pairs(Items):
    """An object, as rows of name and value. Where any value is allowed, a repeated name makes a list."""

    kind = "pairs"

    def __init__(self, field: fields.Dict) -> None:
        super().__init__(field, field.value_field or fields.Raw())
        self.takes_lists = field.value_field is None

    def new_row(self) -> Control:
        row, value = Group(Schema()), super().new_row()
        if isinstance(value, Entry) and self.field.metadata.get("multiline"):
            value.multiline = True
        row.controls = {"name": Entry(fields.String()), "value": value}
        return row

    def fill(self, value: Json) -> None:
        self.saved_empty = not value
        for name, given in value.items():
            for item in given if self.takes_lists and isinstance(given, list) and len(given) > 1 else [given]:
                self.rows.append(row := self.new_row())
                row.parts()["name"].fill(name)
                row.parts()["value"].fill(item)

    def mark(self, path: list[str], problems: list[str]) -> None:
        # The path holds the user's own name here, not a row's number.
        super().mark([], [f"{path[0]}: {problem}" for problem in problems] if path else problems)

    def value(self) -> Json:
        values: JsonObject = {}
        for row in self.rows:
            pair = row.value() or {}
            if absent := next((part for part in ("name", "value") if part not in pair), None):
                row.mark([absent], [f"Give a {absent}, or empty the row."])
            elif str(pair["name"]) in values and not self.takes_lists:
                row.mark(["name"], ["This name is there twice."])
            else:
                values.setdefault(str(pair["name"]), []).append(pair["value"])
        joined = {name: given if len(given) > 1 else given[0] for name, given in values.items()}
        return joined if joined or self.saved_empty else missing
