"""A link's base URL, and which addresses lie under it.

An address that two servers could read differently is refused, not tidied up.
"""

import re
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from evalbook.rules.refusal import invalid_field

_DEFAULT_PORTS = {"http": 80, "https": 443}
_URL_CHARACTERS = re.compile(r"[A-Za-z0-9._~:/?\[\]@!$&'()*+,;=%-]+")
# After one decoding: a separator, a second layer of encoding, a control character, bad UTF-8 or a dot segment.
_AMBIGUOUS_SEGMENT = re.compile(r"[/\\%\x00-\x1f\x7f\ufffd]|^[. ]+(;|$)")


class _Address(NamedTuple):
    origin: tuple[str, str, int]
    segments: list[str]


def _read(url: str, field: str) -> _Address:
    if not _URL_CHARACTERS.fullmatch(url):
        raise invalid_field(field, "Must be an address in ASCII, without spaces, backslashes or a fragment.")
    try:
        parts = urlsplit(url)
        origin = (
            parts.scheme,
            parts.hostname or "",
            _DEFAULT_PORTS[parts.scheme] if parts.port is None else parts.port,
        )
    except KeyError, ValueError:
        origin = ("", "", 0)
    if origin[0] not in _DEFAULT_PORTS or not all(origin):
        raise invalid_field(field, "Must be an http or https address, such as https://codebook.example.com/api.")
    if "@" in parts.netloc:
        raise invalid_field(field, "Must not hold a user name or password.")
    segments = parts.path.split("/")[1:]
    if any(_AMBIGUOUS_SEGMENT.search(unquote(segment)) for segment in segments):
        raise invalid_field(field, "The path must not hold a dot segment, or an encoded slash or percent sign.")
    return _Address(origin, segments)


def as_base_url(url: str) -> str:
    """Without a final slash, so that a path can be added to it."""
    _read(url, "base_url")
    if "?" in url:
        raise invalid_field("base_url", "Must not have a query.")
    return url.rstrip("/")


def require_under(base_url: str, url: str, field: str) -> None:
    base, address = _read(base_url, "base_url"), _read(url, field)
    if address.origin != base.origin or address.segments[: len(base.segments)] != base.segments:
        raise invalid_field(field, f"Must lie under the link's base URL, {base_url}.", "CALLBACK_OUTSIDE_LINK")
