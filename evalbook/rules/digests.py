"""Digests, and the canonical bytes (RFC 8785) that reports and subjects are digested over."""

import hashlib
import json

import rfc8785

from evalbook.rules.values import Json

_LARGEST_EXACT_INTEGER = 2**53 - 1


def digest_of(content: bytes) -> str:
    return f"sha256:{hashlib.sha256(content).hexdigest()}"


class LineDigest:
    """The digest of a file of lines, taken while they stream past."""

    def __init__(self) -> None:
        self._hash = hashlib.sha256()

    def add(self, line: str) -> None:
        self._hash.update(f"{line}\n".encode())

    @property
    def value(self) -> str:
        return f"sha256:{self._hash.hexdigest()}"


def canonical(value: Json) -> bytes:
    """A ValueError means that the value has no canonical form."""
    return rfc8785.dumps(value)


def parse_canonical(content: str | bytes) -> Json:
    """Read JSON so that `canonical` gives the same bytes again: it writes 1e16 as digits."""
    return json.loads(content, parse_int=_integer_or_float)


def _integer_or_float(digits: str) -> int | float:
    number = int(digits)
    return number if abs(number) <= _LARGEST_EXACT_INTEGER else float(digits)
