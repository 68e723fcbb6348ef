"""`reading`, with a million cases in each evaluation."""

from benchmarks.reading import run

__all__ = ["run"]
ROWS, ONLY_BY_NAME = 1_000_000, True
