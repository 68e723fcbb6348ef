"""Users' patterns run on RE2, whose time is linear in the text whatever the pattern."""

from functools import lru_cache
from typing import Any

import re2
from marshmallow import ValidationError


class Pattern:
    """Works on bytes, because RE2's own text interface cannot take a lone surrogate."""

    def __init__(self, source: str, ignore_case: bool) -> None:
        options = re2.Options()
        options.log_errors, options.case_sensitive = False, not ignore_case
        try:
            self._compiled = re2.compile(_to_bytes(source), options)
        except re2.error as error:
            cause = _to_text(error.args[0]) if isinstance(error.args[0], bytes) else error.args[0]
            raise ValidationError(
                f"This pattern does not compile: {cause}. Patterns use RE2, which has no lookaround or backreferences."
            ) from None

    def first_match(self, text: str) -> str | None:
        match = self._compiled.search(_to_bytes(text))
        return match and _to_text(match.group())

    def matches_whole(self, text: str) -> bool:
        return self._compiled.fullmatch(_to_bytes(text)) is not None

    def last_group(self, text: str) -> str | None:
        """The last match's first group that took part, or all of the match if the pattern has none."""
        last: Any = None
        for match in self._compiled.finditer(_to_bytes(text)):
            # `(.*)` also matches the nothing after the text, which nobody means.
            if last is None or match.end() > match.start():
                last = match
        if last is None:
            return None
        groups = last.groups() or (last.group(),)
        return next((_to_text(group) for group in groups if group is not None), None)


@lru_cache(maxsize=1024)
def compile_pattern(source: str, ignore_case: bool = False) -> Pattern:
    return Pattern(source, ignore_case)


def valid_pattern(source: str) -> None:
    compile_pattern(source)


def _to_bytes(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


def _to_text(content: bytes) -> str:
    return content.decode(errors="surrogatepass")
