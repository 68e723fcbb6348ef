"""Selectors pick the part of a value that a check scores."""

import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

from marshmallow import ValidationError, fields, validates_schema
lazy from jsonpath_rfc9535 import JSONPathEnvironment, JSONPathError, JSONPathQuery
lazy from jsonpath_rfc9535.functions import Search

from evalbook.rules.validation import StrictSchema
from evalbook.rules.values import Json, as_text, excerpt, parse
from evalbook.scorers.patterns import compile_pattern, valid_pattern

NOTHING = sentinel("NOTHING")
_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
# What RFC 9535 calls a singular query, in the form in which the library prints one.
_ONE_PLACE = re.compile(rf"\$(?:\[(?:-?\d+|{_QUOTED})\])*")


@cache
def _environment() -> JSONPathEnvironment:
    class OnRe2(Search):
        def __init__(self, *, whole: bool) -> None:
            self.whole = whole

        def __call__(self, string: object, pattern: object) -> bool:
            if not isinstance(string, str) or not isinstance(pattern, str):
                return False
            compiled = compile_pattern(pattern)
            return compiled.matches_whole(string) if self.whole else compiled.first_match(string) is not None

    environment = JSONPathEnvironment()
    environment.functions.update(match=OnRe2(whole=True), search=OnRe2(whole=False))
    return environment


@lru_cache(maxsize=1024)
def compile_path(path: str) -> JSONPathQuery:
    """A JSONPath (RFC 9535). The leading `$.` may be left off."""
    root = "" if path.startswith("$") else "$" if path.startswith("[") else "$."
    try:
        query = _environment().compile(root + path)
    except (JSONPathError, RecursionError, ValueError) as error:
        place = str(error).partition("\n")[0].replace("internal error", "a character is out of place")
        raise ValidationError(
            f"This is not a JSONPath: {place}. Write a key with a dash or a space as ['a-b']."
        ) from None
    # The library takes such a $ for the outer filter's item, and so selects the wrong values.
    depth = 0
    for sign in re.sub(_QUOTED, "", str(query)):
        depth += (sign == "[") - (sign == "]")
        if sign == "$" and depth > 1:
            raise ValidationError("A filter inside another filter cannot use $.")
    return query


@lru_cache(maxsize=1024)
def _names_one_place(path: str) -> bool:
    return _ONE_PLACE.fullmatch(str(compile_path(path))) is not None


def valid_path(path: str) -> None:
    compile_path(path)


def find_path(path: str, value: Json) -> Any:
    """The value at a path that names one place, the list of matches of any other path, or NOTHING.

    A ValueError says why the path cannot be applied to this value.
    """
    try:
        found = compile_path(path).findall(value)
    except (JSONPathError, RecursionError, ValidationError) as error:
        cause = str(error).partition("\n")[0].removesuffix(".")
        raise ValueError(f"the path {excerpt(path)} cannot be applied ({cause[:200]})") from None
    if not found:
        return NOTHING
    return found[0] if _names_one_place(path) else found


class SelectorSchema(StrictSchema):
    path = fields.String(validate=valid_path, metadata={"description": "A JSONPath, applied first."})
    regex = fields.String(validate=valid_pattern, metadata={"description": "Takes the last match's group."})

    @validates_schema
    def _require_one(self, selector: dict[str, str], **_: Any) -> None:
        if not any(selector.values()):
            raise ValidationError("Give a regex, a path or both.")


@dataclass(frozen=True)
class Selector:
    path: str | None = None
    regex: str | None = None

    def select(self, value: Json) -> Json:
        """The selected part, or None where there is none. It raises as `find_path` does."""
        if self.path:
            if isinstance(value, str):
                # Models return JSON as text. A path finds nothing in any other text.
                with suppress(ValueError):
                    value = parse(value)
            value = find_path(self.path, value)
        if value is NOTHING or value is None:
            return None
        return compile_pattern(self.regex).last_group(as_text(value)) if self.regex else value

    def location(self, value: Json) -> list[str | int]:
        """The keys that lead to the one place this selector reads. Empty if it may read anywhere."""
        node = compile_path(self.path).search(value) if self.path and _names_one_place(self.path) else None
        return list(node.location) if node else []

    def __str__(self) -> str:
        return " then ".join(f"“{part}”" for part in (self.path, self.regex) if part)
