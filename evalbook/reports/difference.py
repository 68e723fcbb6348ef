"""Marking where two texts differ, and cutting a text so that one place in it stays in view."""

import re
from typing import NamedTuple

lazy from rapidfuzz.distance import Indel, Prefix

# Comparing costs the product of the lengths, and nobody reads more than this on a page.
MOST_CHARACTERS = 20_000
_TOKEN = re.compile(r"\w+|\s+|.", re.DOTALL)
_LEAD, _LINE = 14, 90


class Piece(NamedTuple):
    text: str
    marked: bool = False


def first_difference(left: str, right: str) -> int:
    return Prefix.similarity(left, right)


def mark_difference(left: str, right: str) -> tuple[list[Piece], list[Piece]]:
    """Each text in pieces, marked where the other lacks those words. Long texts are cut around the first."""
    around = first_difference(left, right)
    sides = [_TOKEN.findall(_window(text, around)) for text in (left, right)]
    numbers: dict[str, int] = {}
    numbered = [[numbers.setdefault(token, len(numbers)) for token in side] for side in sides]
    ours: list[Piece] = []
    theirs: list[Piece] = []
    for tag, start, end, other_start, other_end in Indel.opcodes(*numbered).as_list():
        ours.append(Piece("".join(sides[0][start:end]), tag != "equal"))
        theirs.append(Piece("".join(sides[1][other_start:other_end]), tag != "equal"))
    return [piece for piece in ours if piece.text], [piece for piece in theirs if piece.text]


def mark_part(text: str, part: str | None) -> list[Piece]:
    """`text` with the last place where `part` stands marked."""
    start = text.rfind(part) if part else -1
    text = _window(text, start)
    before, found, after = text.rpartition(part) if part else ("", "", text)
    return [piece for piece in (Piece(before), Piece(found, True), Piece(after)) if piece.text]


def line_around(text: str, start: int, length: int = 0) -> list[Piece]:
    """A short line that begins just before `start`, with `length` characters from there marked."""
    first = start - _LEAD if start > 2 * _LEAD else 0
    last = first + _LINE
    end = min(start + length, last)
    return [
        Piece(("…" if first else "") + text[first:start]),
        Piece(text[start:end], True),
        Piece(text[end:last] + ("…" if last < len(text) else "")),
    ]


def _window(text: str, around: int) -> str:
    if len(text) <= MOST_CHARACTERS:
        return text
    first = around - MOST_CHARACTERS // 4 if around > MOST_CHARACTERS // 2 else 0
    left_out = len(text) - first - MOST_CHARACTERS
    opening = f"[{first:,} characters before this] …" if first else ""
    closing = f"… [{left_out:,} more characters]" if left_out > 0 else ""
    return opening + text[first : first + MOST_CHARACTERS] + closing
