"""A target's secrets: set apart when it is saved, put back for a call, and scrubbed from what comes back."""

import re
from urllib.parse import unquote

from evalbook.platform.secrets import decrypt
from evalbook.rules.refusal import invalid_field
from evalbook.rules.values import Json, JsonObject, decode
from evalbook.targets.models import Target

MASK = "********"
_SECRET_NAME = re.compile(r"auth|key|token|secret|cookie|pass|sig|credential|^code$", re.IGNORECASE)
_LOOKS_RANDOM = re.compile(r"(?=.*\d)[\w+=.~-]{20,}")
_QUERY_ITEM = re.compile(r"(?<=[?&])([^=&#?]+)=([^&#]+)")
# A shorter one, such as the placeholder key "ollama", may well be a word of an honest output.
_SHORTEST_SECRET = 8


def secrets_of(target: Target) -> JsonObject:
    """`headers`, `query` and `api_key`."""
    secrets: JsonObject = decode(decrypt(target.encrypted_secrets))
    return secrets


def hide_query(url: str, saved: dict[str, str], field: str) -> tuple[str, dict[str, str]]:
    """The URL with the secrets in its query masked, and those secrets. A mask stands for the saved one."""
    hidden: dict[str, str] = {}

    def hide(item: re.Match[str]) -> str:
        name, value = item.groups()
        if not _SECRET_NAME.search(name):
            return item[0]
        if name in hidden or (value == MASK and name not in saved):
            raise invalid_field(field, f"Give the value of {name}, once. A saved one never goes to another host.")
        hidden[name] = saved[name] if value == MASK else value
        return f"{name}={MASK}"

    return _QUERY_ITEM.sub(hide, url), hidden


def reveal_query(url: str, hidden: dict[str, str]) -> str:
    return _QUERY_ITEM.sub(lambda item: f"{item[1]}={hidden.get(item[1], item[2])}", url)


def _however_escaped(secret: str) -> str:
    """A pattern. Servers differ in which marks they escape in JSON and in URLs."""
    return "".join(
        mark if mark.isalnum() else rf"(?:\\?{re.escape(mark)}|(?i:\\u{ord(mark):04x}|%{ord(mark):02x}))"
        for mark in secret
    )


class Scrubber:
    """A header such as `X-Stage: production` is no credential, and masking its word would change results."""

    def __init__(self, secrets: JsonObject) -> None:
        named = [*secrets["headers"].items(), *secrets["query"].items(), ("key", secrets["api_key"] or "")]
        values = [value for name, value in named if _SECRET_NAME.search(name) or _LOOKS_RANDOM.fullmatch(value)]
        forms = {
            form
            for value in values
            for part in (value, value.rpartition(" ")[2], *re.findall(r"=([^;=]{16,})", value))
            for form in (part, unquote(part))
        }
        longest_first = sorted((form for form in forms if len(form) >= _SHORTEST_SECRET), key=len, reverse=True)
        self._pattern = re.compile("|".join(map(_however_escaped, longest_first))) if longest_first else None

    def __call__(self, value: Json) -> Json:
        if not self._pattern:
            return value
        if isinstance(value, dict):
            return {self(name): self(inner) for name, inner in value.items()}
        if isinstance(value, list):
            return [self(inner) for inner in value]
        return self._pattern.sub(MASK, value) if isinstance(value, str) else value
