"""The form controls that hold one value, and how each kind of value is typed."""

import json
from collections.abc import Mapping
from contextlib import suppress
from decimal import Decimal
from typing import Any

from marshmallow import fields, missing, validate

from evalbook.rules.values import Json, as_text, parse, visible
from evalbook.web.filters import pretty

Form = Mapping[str, str]


def validator_of[Validator](field: fields.Field[Any], kind: type[Validator]) -> Validator | None:
    return next((validator for validator in field.validators if isinstance(validator, kind)), None)


class Control:
    """Filled from a saved value or read from a posted form. `value` is `missing` where nothing is set."""

    kind: str

    def __init__(self, field: fields.Field[Any]) -> None:
        self.field = field
        self.problems: list[str] = []

    def fill(self, value: Json) -> None:
        raise NotImplementedError

    def read(self, form: Form, name: str) -> None:
        raise NotImplementedError

    def value(self) -> Json:
        raise NotImplementedError

    def parts(self) -> Mapping[str, Control]:
        return {}

    def mark(self, path: list[str], problems: list[str]) -> None:
        """Put a refusal's messages on the control that is nearest to the field it names."""
        if path and (part := self.parts().get(path[0])):
            part.mark(path[1:], problems)
        else:
            self.problems = self.problems or problems

    def has_problems(self) -> bool:
        return bool(self.problems) or any(part.has_problems() for part in self.parts().values())

    def is_set(self) -> bool:
        return self.value() is not missing or self.has_problems()


class Entry(Control):
    """Text in a box.

    A box cannot hold every value: it loses carriage returns, and cannot tell 7 from "7". Such a value
    travels beside it as `kept`, and stands for as long as the box is left as it was.
    """

    kind = "text"

    def __init__(self, field: fields.Field[Any], *, multiline: bool = False) -> None:
        super().__init__(field)
        self.multiline = multiline or bool(field.metadata.get("multiline"))
        self.text = self.kept = ""

    def to_text(self, value: Json) -> str:
        return as_text(value)

    def from_text(self, text: str) -> Json:
        """A ValueError says what is wrong with the text."""
        return text or missing

    def fill(self, value: Json) -> None:
        self.text, self.kept = self._shown(value), ""
        with suppress(ValueError):
            if repr(self.from_text(self.text)) == repr(value):
                return
        self.kept = json.dumps(value)

    def read(self, form: Form, name: str) -> None:
        self.text, self.kept = _with_line_feeds(form.get(name, "")), form.get(f"{name}:kept", "")

    def value(self) -> Json:
        with suppress(ValueError, TypeError, ArithmeticError):
            if self.kept and self._shown(kept := parse(self.kept)) == self.text:
                return kept
        try:
            return self.from_text(self.text)
        except ValueError as error:
            self.problems = [str(error)]
            return missing

    @property
    def placeholder(self) -> str:
        default = self.field.load_default
        return self.to_text(default) if isinstance(default, str | int | float) else ""

    def _shown(self, value: Json) -> str:
        return "" if value is None else _with_line_feeds(visible(self.to_text(value)))


def _with_line_feeds(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


class NumberEntry(Entry):
    kind = "number"

    def to_text(self, value: Json) -> str:
        return as_text(value).removesuffix(".0")

    def from_text(self, text: str) -> Json:
        if not text.strip():
            return missing
        is_whole = isinstance(self.field, fields.Integer)
        try:
            return int(text) if is_whole else float(text)
        except ValueError:
            raise ValueError("Type a whole number." if is_whole else "Type a number, such as 2 or 0.5.") from None


class PercentEntry(Entry):
    kind = "percent"

    def to_text(self, value: Json) -> str:
        percentage = (Decimal(str(value)) * 100).normalize()
        return f"{percentage:f}{'%' if 0 < percentage <= 1 else ''}"

    def from_text(self, text: str) -> Json:
        if not (text := text.strip()):
            return missing
        bounds = validator_of(self.field, validate.Range) or validate.Range(0, 1)
        lowest, highest = bounds.min or 0, bounds.max or 1
        try:
            percentage = Decimal(text.removesuffix("%"))
            # Someone who means 90% and types 0.9 would get a check that nearly always passes.
            if 0 < percentage <= 1 and not text.endswith("%"):
                whole = self.to_text(percentage)
                raise ValueError(f"Type {whole} for {whole.removesuffix('%')}%, or {text}% if you do mean {text}%.")
            if lowest <= (share := float(percentage / 100)) <= highest:
                return share
        except ArithmeticError:
            pass
        raise ValueError(f"Type a percentage from {lowest * 100:g} to {highest * 100:g}, such as 87.5.")


class JsonEntry(Entry):
    kind = "json"

    def to_text(self, value: Json) -> str:
        return pretty(value)

    def from_text(self, text: str) -> Json:
        try:
            return parse(text) if text.strip() else missing
        except ValueError as error:
            raise ValueError(f"This is not JSON: {error}.") from None


class Choice(Entry):
    kind = "choice"

    def __init__(self, field: fields.Field[Any], choices: Mapping[str, Json]) -> None:
        super().__init__(field)
        self.choices = choices

    def to_text(self, value: Json) -> str:
        return next((text for text, choice in self.choices.items() if choice == value), as_text(value))

    def from_text(self, text: str) -> Json:
        return self.choices.get(text, text) if text else missing


class Checkbox(Control):
    kind = "checkbox"

    def __init__(self, field: fields.Field[Any]) -> None:
        super().__init__(field)
        self.checked = bool(field.load_default)

    def fill(self, value: Json) -> None:
        self.checked = bool(value)

    def read(self, form: Form, name: str) -> None:
        self.checked = name in form

    def value(self) -> Json:
        return missing if self.checked == self.field.load_default else self.checked
