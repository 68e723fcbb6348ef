"""What a number of examples can show. `variance` is that of the per-example differences."""

from math import ceil, floor, log2, sqrt

from evalbook.stats.proportions import DEFAULT_CONFIDENCE, z_value

POWER = 0.8
# More than any dataset holds, and still an exact number in JSON.
_COUNTLESS = 10**12


def _reach(confidence: float) -> float:
    return z_value(confidence) + z_value(2 * POWER - 1)


def examples_needed(variance: float, difference: float, confidence: float = DEFAULT_CONFIDENCE) -> int:
    """How many examples find a true difference of this size four times in five."""
    return ceil(min(_reach(confidence) * sqrt(variance) / abs(difference), sqrt(_COUNTLESS)) ** 2)


def detectable_difference(variance: float, examples: int, confidence: float = DEFAULT_CONFIDENCE) -> float:
    """The smallest true difference that this many examples find four times in five."""
    return _reach(confidence) * sqrt(variance / examples)


def fewest_changes(confidence: float = DEFAULT_CONFIDENCE) -> int:
    """How many examples must change, all the same way, before an exact test finds a difference."""
    return floor(log2(2 / (1 - confidence))) + 1
