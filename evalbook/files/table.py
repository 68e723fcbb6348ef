"""What every format is read into: numbered rows of named values."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import BinaryIO

from evalbook.rules.refusal import Refusal
from evalbook.rules.values import JsonObject

BARE_COLUMN = "text"
_MOST_NOTES = 20


@dataclass(frozen=True)
class Source:
    """A file that a user brought. `stream` can seek; `name` gives the format and is used in messages."""

    name: str
    stream: BinaryIO
    sheet: str | None = None
    encoding: str | None = None


@dataclass
class Table:
    """`rows` can be read once. Each comes with its number in the file, counted in `unit`s.

    `columns` is the header or, in a format with none, the keys seen so far.
    """

    name: str
    columns: list[str]
    rows: Iterator[tuple[int, JsonObject]]
    unit: str = "line"
    # Whether every cell is text, so that a list or an object can only be there as JSON.
    cells_are_text: bool = False
    # Whether later rows may add to `columns`.
    may_grow: bool = False
    # Whether the rows are bare values, such as lines of text, under a column name that is not the file's.
    is_bare: bool = False
    sheets: list[str] = field(default_factory=list)
    sheet: str | None = None
    # What reading decided, such as a skipped title, in sentences for the user.
    notes: list[str] = field(default_factory=list)

    def place(self, number: int) -> str:
        return f"{self.name}, {self.unit} {number:,}"

    def peek(self, count: int) -> list[tuple[int, JsonObject]]:
        """The first rows, none of which is used up."""
        first = list(islice(self.rows, count))
        self.rows = chain(first, self.rows)
        return first

    def note(self, sentence: str) -> None:
        if sentence not in self.notes and len(self.notes) < _MOST_NOTES:
            self.notes.append(sentence)


def bad_file(place: str, problem: str) -> Refusal:
    return Refusal("BAD_FILE", f"{place}: {problem}{'' if problem.endswith(('.', '?')) else '.'}")
