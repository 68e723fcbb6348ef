"""JSON values: stored as text and returned exactly, NUL, lone surrogates and long integers included."""

import json
import re
from collections.abc import Hashable
from contextlib import suppress
from json.encoder import encode_basestring
from typing import Any, NoReturn

from evalbook.rules.limits import MAX_CELL_CHARACTERS, MAX_NESTING

Json = Any
JsonObject = dict[str, Any]


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a JSON value; write null instead")


_encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode
_decoder = json.JSONDecoder(parse_constant=_refuse_constant)
_CONTAINERS = (dict, list, tuple)
_TOO_DEEP = f"it is nested more than {MAX_NESTING} levels deep"


def encode(value: Json) -> str:
    """Compact JSON text that every database and UTF-8 file can hold."""
    text = encode_basestring(value) if type(value) is str else _encode(value)
    # A lone surrogate's backslash form is also its JSON escape.
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def encode_optional(value: Json) -> str | None:
    """For a column that is empty where the value is null."""
    return None if value is None else encode(value)


def encode_within_limits(value: Json) -> str:
    """Encode a value that a user sent. A ValueError says why it cannot be kept."""
    try:
        text = encode(value)
    except RecursionError:
        raise ValueError(_TOO_DEEP) from None
    except ValueError:
        raise ValueError("it holds a number that is not finite") from None
    if len(text) > MAX_CELL_CHARACTERS:
        raise ValueError(f"it is longer than {MAX_CELL_CHARACTERS:,} characters")
    _require_shallow(value, text, MAX_NESTING)
    return text


def _require_shallow(value: Json, text: str, levels: int) -> None:
    if not isinstance(value, _CONTAINERS) or text.count("[") + text.count("{") <= levels:
        return
    level = [value]
    for _ in range(levels):
        children = (child for item in level for child in (item.values() if isinstance(item, dict) else item))
        level = [child for child in children if isinstance(child, _CONTAINERS)]
    if level:
        raise ValueError(_TOO_DEEP)


def decode(stored: str | None) -> Json:
    """Read text that `encode` wrote. An empty column reads as null."""
    return None if stored is None else _decoder.raw_decode(stored)[0]


def parse(text: str) -> Json:
    """Read JSON from outside, strictly. A ValueError says what is wrong with it."""
    try:
        value = _decoder.decode(text)
    except RecursionError:
        raise ValueError(_TOO_DEEP) from None
    # The decoder's own limit varies with the machine. This one leaves room for what wraps a value.
    _require_shallow(value, text, 2 * MAX_NESTING)
    return value


def unpacked(value: Json) -> Json:
    """The list or object that a text spells as JSON, and any other value as it is."""
    if isinstance(value, str) and value.lstrip().startswith(("[", "{")):
        with suppress(ValueError):
            return parse(value)
    return value


def as_text(value: Json) -> str:
    """Text as it is, and any other value as JSON."""
    return value if isinstance(value, str) else _encode(value)


def json_equal(left: Json, right: Json) -> bool:
    """Equality as JSON means it: `1` equals `1.0`, but `true` does not."""
    if isinstance(left, dict) and isinstance(right, dict):
        return left.keys() == right.keys() and all(json_equal(left[key], right[key]) for key in left)
    if isinstance(left, list) and isinstance(right, list):
        return len(left) == len(right) and all(map(json_equal, left, right, strict=True))
    return isinstance(left, bool) == isinstance(right, bool) and bool(left == right)


def json_key(value: Json) -> Hashable:
    """The same for values that are `json_equal`, so that one is found among many without trying each."""
    if isinstance(value, dict):
        return frozenset(zip(value, map(json_key, value.values()), strict=True))
    if isinstance(value, list):
        return tuple(map(json_key, value))
    return (bool, value) if isinstance(value, bool) else value


def excerpt(value: Json, *, around: int = 0, width: int = 80) -> str:
    """A value for use in a sentence, cut so that the character at `around` stays in view."""
    text = as_text(value)
    start = max(0, min(around - width // 4, len(text) - width))
    cut = ("…" if start else "") + text[start : start + width] + ("…" if start + width < len(text) else "")
    return f"“{cut}”" if isinstance(value, str) else cut


_UNSHOWABLE = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def visible(text: str) -> str:
    """Text with escapes in place of the characters that a page, a terminal or XML cannot show."""
    return _UNSHOWABLE.sub(lambda match: f"\\u{ord(match[0]):04x}", text)
