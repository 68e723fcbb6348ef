"""What one command may use, and the errors that stop a task."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import accumulate

from evalbook.rules.values import Json, encode

MB = 1_000_000


@dataclass(frozen=True)
class Limits:
    memory_mb: int = 4_000
    processes: int = 1_024
    disk_mb: int = 4_000
    output_mb: int = 100


def count_fitting(values: Iterable[Json], most_bytes: int) -> int:
    """How many of the first values fit in so much JSON."""
    return sum(total <= most_bytes for total in accumulate(len(encode(value).encode()) for value in values))


class Trouble(Exception):
    """The check could not be carried out, which is never the same as failing it."""


class Stopped(Exception):
    """Nobody wants the result any more."""
