"""Applying the capture policy to a span's content."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from evalbook.rules.values import Json, JsonObject, encode, encode_within_limits, unpacked
from evalbook.traces.conventions import AMOUNTS, KIND_KEYS, NOT_BODIES
from evalbook.traces.sensitive import MARK, has_match, is_secret, is_suspect, placeholder, redact_text, secret_arguments

Place = list[str | int]
# Stands for all of a span: redaction changed its very shape, so nothing that is read from it can be trusted.
EVERYWHERE: Place = []
# Messages and tool calls are recognised by these words, which a project's pattern may happen to match.
_SHAPE_WORDS = frozenset(
    {"messages", "message", "role", "parts", "contents", "content", "message_content", "type", "evaluation"}
    | {"tool_calls", "tool_call", "tool_use", "function", "name", "arguments", "args", "input"}
)
_PEER_ID = re.compile(r"codebook\.[\w.]+_id")
_LINK_NAMES = frozenset({"trace_id", "span_id", "kind", "type", "rel", "id", "ref", "url"})


class Captured(NamedTuple):
    content: JsonObject
    content_json: str
    # The parts of the content that redaction changed, such as ["attributes", "output.value"].
    redacted: list[Place]


def capture(content: JsonObject, bodies: str, patterns: Sequence[str]) -> Captured:
    """A ValueError says why the content cannot be kept."""
    if bodies == "none":
        content = without_bodies(content)
    content_json = encode_within_limits(content)
    # Most spans hold nothing to redact, and one pass over their JSON shows it.
    if bodies == "full" or not (patterns or is_suspect(content_json)):
        return Captured(content, content_json, [])
    redaction = _Redaction(patterns)
    cleaned = {part: redaction.of_part(part, value) for part, value in content.items()}
    return Captured(cleaned, encode(cleaned) if redaction.changed else content_json, redaction.changed)


def without_bodies(content: JsonObject) -> JsonObject:
    """Only what is known not to be a body stays."""

    def facts(attributes: JsonObject) -> JsonObject:
        return {key: value for key, value in attributes.items() if key in NOT_BODIES or _PEER_ID.fullmatch(key)}

    kept = {"name": content["name"], "attributes": facts(content["attributes"])}
    if "resource" in content:
        kept["resource"] = facts(content["resource"])
    if "events" in content:
        # Loggers use a whole message as an event's name.
        exceptions = (event for event in content["events"] if event["name"] == "exception")
        kept["events"] = [event | {"attributes": facts(event["attributes"])} for event in exceptions]
    if "links" in content:
        kept["links"] = [
            {key: value for key, value in link.items() if key in _LINK_NAMES or key.endswith("_id")}
            for link in content["links"]
        ]
    return kept


def embedded_json(value: Json) -> Json:
    """`unpacked`, unless that would be past the limits on a value."""
    try:
        if (parsed := unpacked(value)) is not value:
            encode_within_limits(parsed)
    except ValueError:
        return value
    return parsed


def marked_places(value: Json, place: Place) -> Iterator[Place]:
    """Where a value that was read from redacted spans holds a placeholder."""
    if isinstance(value, str) and MARK in value:
        yield place
    elif isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from [place] if MARK in str(key) else marked_places(inner, [*place, key])


class _Redaction:
    def __init__(self, patterns: Sequence[str]) -> None:
        self.patterns = patterns
        self.changed: list[Place] = []

    def of_part(self, part: str, value: Json) -> Json:
        if part == "attributes":
            return self._attributes(value)
        if part == "events":
            cleaned = [event | {key: self._value(event[key]) for key in ("name", "attributes")} for event in value]
        else:
            cleaned = self._value(value)
        if cleaned != value:
            self.changed.append([part])
        return cleaned

    def _attributes(self, attributes: JsonObject) -> JsonObject:
        cleaned = self._object(attributes)
        for (key, value), (new_key, new_value) in zip(attributes.items(), cleaned.items(), strict=True):
            if new_key != key or (key in KIND_KEYS and new_value != value):
                self.changed.append(EVERYWHERE)
            elif new_value != value:
                self.changed.append(["attributes", key])
        return cleaned

    def _value(self, value: Json) -> Json:
        if isinstance(value, str):
            return self._string(value)
        if isinstance(value, dict):
            return self._object(value)
        if isinstance(value, list):
            items = [self._value(item) for item in value]
            if len(items) > 1 and all(isinstance(item, str) for item in items):
                for place in secret_arguments(items):
                    items[place] = placeholder("secret")
            return items
        if type(value) is int or (type(value) is float and value.is_integer()):
            digits = str(int(value))
            if (self.patterns or len(digits) > 12) and (cleaned := redact_text(digits, self.patterns)) != digits:
                return cleaned
        return value

    def _object(self, value: JsonObject) -> JsonObject:
        cleaned: JsonObject = {}
        # Lists of headers and of environment variables hold a name beside its value.
        name = value.get("name", value.get("key"))
        for key, inner in value.items():
            new_key = self._text(key)
            while new_key in cleaned:
                new_key += f" {len(cleaned)}"
            if key in AMOUNTS and type(inner) in (int, float) and inner < 10**12:
                cleaned[new_key] = inner
            elif is_secret(name if key == "value" and isinstance(name, str) else key, inner):
                cleaned[new_key] = placeholder("secret")
            else:
                cleaned[new_key] = self._value(inner)
        return cleaned

    def _text(self, text: str) -> str:
        cleaned = redact_text(text, self.patterns)
        if cleaned != text and text in _SHAPE_WORDS and EVERYWHERE not in self.changed:
            self.changed.append(EVERYWHERE)
        return cleaned

    def _string(self, text: str) -> str:
        parsed = embedded_json(text) if self.patterns or is_suspect(text) else None
        if parsed is None:
            return text
        if parsed is text:
            return self._text(text)
        if (cleaned := self._value(parsed)) != parsed:
            text = encode(cleaned)
            if not has_match(text, self.patterns):
                return text
        # As text too: a pattern may span a key and its value, and parsing hides the first of two equal keys.
        result = redact_text(text, self.patterns)
        if result != text and embedded_json(result) is result:
            self.changed.append(EVERYWHERE)
        return result
