"""What one command may use, and the errors that stop a task."""

from dataclasses import dataclass

MB = 1_000_000


@dataclass(frozen=True)
class Limits:
    memory_mb: int = 4_000
    processes: int = 1_024
    disk_mb: int = 4_000
    output_mb: int = 100


class Trouble(Exception):
    """The check could not be carried out, which is never the same as failing it."""


class Stopped(Exception):
    """Nobody wants the result any more."""
