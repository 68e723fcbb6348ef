"""How sure a pass rate is."""

from functools import cache
from math import ceil, sqrt
from statistics import NormalDist

DEFAULT_CONFIDENCE = 0.95


@cache
def z_value(confidence: float) -> float:
    return NormalDist().inv_cdf((1 + confidence) / 2)


def wilson(rate: float, examples: int, confidence: float = DEFAULT_CONFIDENCE) -> tuple[float, float]:
    """Wilson's score interval. With repeats, `rate` is the mean of the examples' own rates."""
    z = z_value(confidence)
    spread = z * z / examples
    centre = (rate + spread / 2) / (1 + spread)
    half = sqrt(rate * (1 - rate) * spread + spread * spread / 4) / (1 + spread)
    return (0.0 if rate == 0 else centre - half, 1.0 if rate == 1 else centre + half)


def fewest_straight_passes(lower_bound: float, confidence: float = DEFAULT_CONFIDENCE) -> int:
    """How many examples, all passing, lift the interval's lower end to `lower_bound` (below 1)."""
    return ceil(lower_bound * z_value(confidence) ** 2 / (1 - lower_bound))
