"""The values of a JSON or JSONL file, one at a time, each with its line.

The standard decoder does the parsing, because streaming parsers replace or refuse lone surrogates.
"""

import json
import re
from collections import Counter
from collections.abc import Iterator
from io import TextIOWrapper

from evalbook.files.table import Source, bad_file
from evalbook.files.text import lines_of, open_text, too_long
from evalbook.rules.limits import MAX_NESTING, MAX_ROW_CHARACTERS
from evalbook.rules.refusal import Refusal
from evalbook.rules.values import Json, JsonObject, excerpt

_BLOCK_CHARACTERS = 1_000_000
# No literal, number ending or escape is longer, so a fault further from a block's end is not the cut's doing.
_LONGEST_TOKEN = 20
_SPACE = re.compile(r"\s*")


def _object(pairs: list[tuple[str, Json]]) -> JsonObject:
    value = dict(pairs)
    if len(value) < len(pairs):
        ((twice, _),) = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"an object has the key {excerpt(twice)} twice")
    return value


_decoder = json.JSONDecoder(object_pairs_hook=_object)


def line_values(source: Source) -> Iterator[tuple[int, Json]]:
    for number, line in enumerate(lines_of(source), 1):
        if not line.isspace():
            try:
                # Files that were joined end to end have a byte-order mark at each seam.
                yield number, _decoder.decode(line.removeprefix("\ufeff"))
            except (ValueError, RecursionError) as error:
                raise _not_json(source, number, error) from None


def document_values(source: Source) -> Iterator[tuple[int, Json]]:
    """The items of an array, or values that follow one another."""
    with open_text(source) as text:
        window = _Window(source, text)
        if window.take("["):
            is_open = not window.take("]")
            while is_open:
                yield window.value()
                is_open = not window.take("]")
                if is_open and not window.take(","):
                    raise window.fault("a comma or the closing ] is missing")
            if window.peek():
                raise window.fault("more follows the array's closing ]")
        while window.peek():
            yield window.value()


class _Window:
    """The part of a file that is being read."""

    def __init__(self, source: Source, text: TextIOWrapper) -> None:
        self._source, self._text = source, text
        self._held, self._at, self._line = "", 0, 1

    def peek(self) -> str:
        """The next character that is not a space, or nothing at the file's end."""
        while True:
            space = _SPACE.match(self._held, self._at)
            assert space
            self._move_to(space.end())
            if self._at < len(self._held) or not self._read_more():
                return self._held[self._at : self._at + 1]

    def take(self, character: str) -> bool:
        is_next = self.peek() == character
        self._at += is_next
        return is_next

    def value(self) -> tuple[int, Json]:
        self.peek()
        while True:
            try:
                value, end = _decoder.raw_decode(self._held, self._at)
            except json.JSONDecodeError as error:
                may_be_cut = error.msg.startswith("Unterminated") or error.pos > len(self._held) - _LONGEST_TOKEN
                if may_be_cut and self._read_more():
                    continue
                self._move_to(error.pos)
                raise _not_json(self._source, self._line, error) from None
            except (ValueError, RecursionError) as error:
                raise _not_json(self._source, self._line, error) from None
            line = self._line
            self._move_to(end)
            return line, value

    def fault(self, problem: str) -> Refusal:
        return bad_file(f"{self._source.name}, line {self._line:,}", f"this is not JSON: {problem}")

    def _move_to(self, position: int) -> None:
        self._line += self._held.count("\n", self._at, position)
        self._at = position

    def _read_more(self) -> bool:
        unread = len(self._held) - self._at
        if unread > MAX_ROW_CHARACTERS:
            raise too_long(self._source, self._line)
        if more := self._text.read(max(_BLOCK_CHARACTERS, unread)):
            self._held, self._at = self._held[self._at :] + more, 0
        return bool(more)


def _not_json(source: Source, line: int, error: Exception) -> Refusal:
    if isinstance(error, json.JSONDecodeError):
        found = error.doc[error.pos : error.pos + 30].partition("\n")[0]
        where = excerpt(found) if found.strip() else "the end"
        problem = f"this is not JSON: {error.msg.removesuffix(' at')} at {where}"
    elif isinstance(error, RecursionError):
        problem = f"this is nested more than {MAX_NESTING} levels deep"
    else:
        problem = str(error).partition("; use sys.")[0]
    return bad_file(f"{source.name}, line {line:,}", problem)
