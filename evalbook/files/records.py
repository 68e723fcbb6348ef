"""Rows on their way in, from a file or a request, with a way to say where a faulty one stands."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from math import isfinite

from evalbook.files.fields import MappedTable
from evalbook.rules.limits import MAX_REPEATS
from evalbook.rules.refusal import Refusal, suggest
from evalbook.rules.values import Json, JsonObject, encode_within_limits, excerpt


@dataclass
class Records:
    rows: Iterable[tuple[int, JsonObject]]
    place: Callable[[int], str]
    # The fields that a file's columns were mapped to, so far. None for a request, whose rows name their own.
    mapped: Collection[str] | None = None
    notes: list[str] = field(default_factory=list)

    @staticmethod
    def from_table(mapped: MappedTable) -> Records:
        return Records(mapped, mapped.table.place, mapped.mapping.keys(), mapped.table.notes)

    @staticmethod
    def from_request(name: str, items: list[Json], keys: frozenset[str]) -> Records:
        """Checked here, not by marshmallow, which would take longer than storing and scoring them."""
        records = Records(enumerate(items), lambda index: f"{name}.{index}")
        for index, item in enumerate(items):
            if not isinstance(item, dict):
                raise records.refusal(index, "this must be an object")
            if not item.keys() <= keys:
                unknown = min(item.keys() - keys)
                raise records.refusal(index, f"“{unknown}” is unknown. {suggest(unknown, sorted(keys))}")
        return records

    def refusal(self, number: int, problem: str, code: str = "INVALID", status: int = 422) -> Refusal:
        place, sentence = self.place(number), problem if problem.endswith((".", "?")) else f"{problem}."
        return Refusal(code, f"{place}: {sentence}", status=status, fields={place: [sentence]})


def encode_field(record: JsonObject, name: str) -> str | None:
    """A field as JSON text, or None if it is absent or null. Raises ValueError."""
    value = record.get(name)
    try:
        return None if value is None else encode_within_limits(value)
    except ValueError as error:
        raise ValueError(f"{name} cannot be kept, because {error}") from None


def read_amount(record: JsonObject, name: str) -> float | None:
    """A number from 0 up, which a spreadsheet may hold as text. Raises ValueError."""
    value = record.get(name)
    if value is None or value == "":
        return None
    try:
        if not isinstance(value, bool) and isfinite(amount := float(value)) and amount >= 0:
            return amount
    except TypeError, ValueError, OverflowError:
        pass
    raise ValueError(f"{name} must be a number from 0 up, not {excerpt(value)}")


def read_repeat(record: JsonObject, *, first: int) -> int | None:
    repeat = read_amount(record, "repeat")
    if repeat is not None and not (repeat.is_integer() and first <= repeat < first + MAX_REPEATS):
        raise ValueError(f"repeat must be a whole number from {first} to {first + MAX_REPEATS - 1:,}")
    return None if repeat is None else int(repeat)
