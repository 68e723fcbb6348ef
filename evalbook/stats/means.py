"""The mean of one figure per example. Over per-example differences, this is the paired t test."""

from collections.abc import Iterable
from math import sqrt

from evalbook.stats.distributions import t_tails, t_value
from evalbook.stats.proportions import DEFAULT_CONFIDENCE, z_value

Interval = tuple[float, float]
# A spread this small beside the mean is rounding, not variation.
_ROUNDING = 1e-12


class Mean:
    """Welford's running mean and variance, so that values can stream past."""

    def __init__(self, values: Iterable[float] = ()) -> None:
        self.count = 0
        self.value = 0.0
        self._squares = 0.0
        for value in values:
            self.add(value)

    def add(self, value: float) -> None:
        self.count += 1
        step = value - self.value
        self.value += step / self.count
        self._squares += step * (value - self.value)

    @property
    def variance(self) -> float:
        return self._squares / (self.count - 1) if self.count > 1 else 0.0

    @property
    def standard_error(self) -> float | None:
        """None where the values do not vary, which says nothing of how much others would."""
        error = sqrt(self.variance / max(self.count, 1))
        return error if error > _ROUNDING * abs(self.value) else None

    def interval(self, confidence: float = DEFAULT_CONFIDENCE) -> Interval | None:
        if (error := self.standard_error) is None:
            return None
        half = t_value(confidence, self.count - 1) * error
        return self.value - half, self.value + half

    def interval_within(self, reach: float, confidence: float = DEFAULT_CONFIDENCE) -> Interval:
        """Allows for values as far out as ±reach that are too rare to have been seen, which t does not.

        Each end is a score bound: the variance is what it would be if such values had moved the mean there.
        For values that are 0 or -reach, the lower end is Wilson's.
        """
        spread, seen = z_value(confidence) ** 2 / self.count, self._squares / self.count

        def shift(room: float) -> float:
            if room <= 0:
                return 0.0
            half = spread * (room - seen / room) / 2
            return (half + sqrt(half * half + spread * (1 + spread) * seen)) / (1 + spread)

        return self.value - shift(reach + self.value), self.value + shift(reach - self.value)

    def p_value(self) -> float | None:
        """Two-sided, against a true mean of zero."""
        if (error := self.standard_error) is None:
            return None
        return t_tails(self.value / error, self.count - 1)
