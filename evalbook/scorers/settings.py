"""Kinds of setting that several scorers take."""

from typing import Any

from marshmallow import ValidationError, fields, validate


class Text(fields.String):
    """Text that is not empty. A whole number counts, since YAML users leave its quotes off."""

    def _deserialize(self, value: Any, *_: Any, **__: Any) -> str:
        if type(value) is int:
            return str(value)
        if not isinstance(value, str):
            raise ValidationError("Must be text. Put it in quotes.")
        if not value:
            raise ValidationError("Must not be empty.")
        return value


class Texts(fields.List[str]):
    """One text, or a list of them."""

    def __init__(self, **options: Any) -> None:
        super().__init__(Text(), validate=validate.Length(min=1), **options)

    def _deserialize(self, value: Any, attr: Any, data: Any, **options: Any) -> list[str | None]:
        if isinstance(value, list):
            return super()._deserialize(value, attr, data, **options)
        return [self.inner.deserialize(value)]


def share(**options: Any) -> fields.Float:
    error = "Must be from 0 to 1; write 90% as 0.9."
    return fields.Float(validate=validate.Range(0, 1, error=error), **options)


def one_of(*choices: str, **options: Any) -> fields.String:
    return fields.String(validate=validate.OneOf(choices), **options)


def require_bounds(minimum: float | None, maximum: float | None) -> None:
    if minimum is None and maximum is None:
        raise ValidationError("Set min, max or both.", "min")
    if minimum is not None and maximum is not None and minimum > maximum:
        raise ValidationError("Must not be above max.", "min")
