"""Noticing that a pass rate has dropped, however often it is looked at.

After each block of results, Fisher's exact test compares the latest blocks with those before them. Look k may
spend FALSE_ALARM / (k (k + 1)). Those shares add up to FALSE_ALARM, so that bounds the chance that a steady rate
ever raises an alarm.
"""

from dataclasses import dataclass, field
from math import exp, lgamma
from typing import NamedTuple

FALSE_ALARM = 0.05
BLOCK = 25
SMALLEST_DROP = 0.02
# In blocks. A short window sees a collapse soon, and a long one sees a slight drop.
_WINDOWS, _KEPT = (1, 4, 16, 64), 400


class Drop(NamedTuple):
    earlier_rate: float
    earlier_results: int
    recent_rate: float
    recent_results: int


@dataclass
class RateWatch:
    """All of it is plain JSON."""

    blocks: list[int] = field(default_factory=list)
    passes: int = 0
    results: int = 0
    looks: int = 0

    def add(self, passed: bool) -> Drop | None:
        self.passes += passed
        self.results += 1
        if self.results < BLOCK:
            return None
        self.blocks = [*self.blocks[1 - _KEPT :], self.passes]
        self.passes = self.results = 0
        if drop := self._look():
            # The lower rate becomes the usual one, so one drop is told once.
            self.blocks = []
        return drop

    def _look(self) -> Drop | None:
        windows = [window for window in _WINDOWS if 2 * window <= len(self.blocks)]
        self.looks += bool(windows)
        passes, results = sum(self.blocks), len(self.blocks) * BLOCK
        for window in windows:
            recent, size = sum(self.blocks[-window:]), window * BLOCK
            drop = Drop((passes - recent) / (results - size), results - size, recent / size, size)
            allowed = FALSE_ALARM / (self.looks * (self.looks + 1) * len(windows))
            is_large = drop.earlier_rate - drop.recent_rate >= SMALLEST_DROP
            if is_large and _is_rarer_than(allowed, recent, size, passes, results):
                return drop
        return None


def _log_choose(n: int, k: int) -> float:
    return lgamma(n + 1) - lgamma(k + 1) - lgamma(n - k + 1)


def _is_rarer_than(chance: float, recent: int, size: int, passes: int, results: int) -> bool:
    """Whether `size` results drawn from all of them would hold so few passes less often than `chance`."""
    draws = _log_choose(results, size)
    for count in range(recent, max(0, size - (results - passes)) - 1, -1):
        chance -= exp(_log_choose(passes, count) + _log_choose(results - passes, size - count) - draws)
        if chance < 0:
            return False
    return True
