"""Marshmallow fields and loading, shared by forms, routes and files."""

import unicodedata
from collections.abc import Iterator, Mapping
from typing import Any

from marshmallow import EXCLUDE, Schema, ValidationError, fields, pre_load, validate

from evalbook.rules.limits import MAX_ID_BYTES, MAX_NAME_CHARACTERS, MAX_ROW_ID
from evalbook.rules.refusal import Refusal, suggest
from evalbook.rules.values import Json, encode_within_limits, excerpt


class StrictSchema(Schema):
    """Refuses an unknown key by name, so that a misspelling is never silently ignored."""

    error_messages = {"type": "Must be an object of names and values."}  # noqa: RUF012

    @pre_load
    def _refuse_unknown_keys(self, data: Any, **_: Any) -> Any:
        if isinstance(data, Mapping) and self.unknown != EXCLUDE:
            known = [field.data_key or name for name, field in self.load_fields.items()]
            if unknown := [str(key) for key in data if key not in known]:
                raise ValidationError({key: [f"Unknown key. {suggest(key, known)}"] for key in unknown})
        return data


class Name(fields.String):
    """One trimmed line of ordinary text, fit for a title or a text column."""

    def __init__(self, *, max_length: int = MAX_NAME_CHARACTERS, **options: Any) -> None:
        super().__init__(**options)
        self.max_length = max_length

    def _deserialize(self, *arguments: Any, **options: Any) -> str:
        name = super()._deserialize(*arguments, **options).strip()
        if not 0 < len(name) <= self.max_length:
            raise ValidationError(f"Must have 1 to {self.max_length:,} characters.")
        if any(unicodedata.category(character) in ("Cc", "Cs") for character in name):
            raise ValidationError("Must be one line without control characters.")
        return name


class Whole(fields.Integer):
    """An integer, or its digits as a form sends them; never a rounded fraction."""

    def __init__(self, minimum: int = 1, maximum: int = MAX_ROW_ID, **options: Any) -> None:
        super().__init__(validate=validate.Range(minimum, maximum), **options)

    def _deserialize(self, value: Any, *arguments: Any, **options: Any) -> int:
        if isinstance(value, float) and not value.is_integer():
            raise self.make_error("invalid")
        return super()._deserialize(value, *arguments, **options)


def within_limits(value: Json) -> None:
    """A validator for fields that take any JSON."""
    try:
        encode_within_limits(value)
    except ValueError as error:
        raise ValidationError(f"Cannot be kept: {error}.") from None


def text_id(value: Json) -> str:
    """An example's id as text. A ValueError says why the value cannot be one."""
    if type(value) is int or (type(value) is float and value.is_integer()):
        value = str(int(value))
    if not isinstance(value, str) or not value:
        raise ValueError(f"an id must be text or a whole number, not {excerpt(value)}")
    encoded = value.encode(errors="ignore")
    if len(encoded) > MAX_ID_BYTES:
        raise ValueError(f"an id may have at most {MAX_ID_BYTES:,} bytes")
    if not value.isprintable() and ("\0" in value or encoded.decode() != value):
        raise ValueError("an id cannot hold NUL or a lone surrogate")
    return value


def load(schema: Schema, data: Any) -> Any:
    """Load `data`, or refuse it with a message for each wrong field."""
    try:
        return schema.load(data)
    except ValidationError as error:
        raise refusal_from(error) from None


def refusal_from(error: ValidationError) -> Refusal:
    problems = dict(_flatten(error.messages, ()))
    sentences = [f"{name}: {' '.join(texts)}".removeprefix(": ") for name, texts in problems.items()]
    more = f" And {len(sentences) - 5} more." if len(sentences) > 5 else ""
    return Refusal("INVALID", " ".join(sentences[:5]) + more, fields=problems)


def _flatten(messages: Any, path: tuple[str, ...]) -> Iterator[tuple[str, list[str]]]:
    if isinstance(messages, dict):
        for key, inner in messages.items():
            yield from _flatten(inner, path if key == "_schema" else (*path, str(key)))
    elif all(isinstance(message, str) for message in messages):
        yield ".".join(path), list(messages)
    else:
        for inner in messages:
            yield from _flatten([inner] if isinstance(inner, str) else inner, path)
