"""Two runs over the same examples."""

from collections.abc import Sequence
from math import sqrt

from evalbook.stats.distributions import fair_coin_tail
from evalbook.stats.means import Interval
from evalbook.stats.proportions import DEFAULT_CONFIDENCE, z_value


def sign_test(wins: int, losses: int) -> float:
    """The exact two-sided p. On the examples that were fixed and broken, this is McNemar's exact test."""
    if abs(wins - losses) <= 1:
        return 1.0
    return 2 * fair_coin_tail(min(wins, losses), wins + losses)


def tango(fixed: float, broken: float, pairs: int, confidence: float = DEFAULT_CONFIDENCE) -> Interval:
    """Tango's (1998) score interval for (fixed - broken) / pairs."""
    z = z_value(confidence)
    return -_tango_upper(broken, fixed, pairs, z), _tango_upper(fixed, broken, pairs, z)


def _tango_upper(fixed: float, broken: float, pairs: int, z: float) -> float:
    inside, outside = (fixed - broken) / pairs, 1.0
    for _ in range(60):
        difference = (inside + outside) / 2
        # The likeliest share of broken examples, given this difference, is the root of a quadratic.
        linear = (2 * pairs - fixed + broken) * difference - fixed - broken
        discriminant = linear * linear + 8 * pairs * broken * difference * (1 - difference)
        share = (sqrt(max(discriminant, 0)) - linear) / (4 * pairs)
        variance = pairs * (2 * share + difference * (1 - difference))
        if (fixed - broken - pairs * difference) ** 2 <= z * z * variance:
            inside = difference
        else:
            outside = difference
    return outside


def holm(p_values: Sequence[float]) -> list[float]:
    """Adjusted so that the chance of any false finding stays at the level. In the order given."""
    adjusted, highest = list(p_values), 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        adjusted[index] = highest = max(highest, min(1.0, (len(p_values) - rank) * p_values[index]))
    return adjusted


def non_inferiority(gain: Interval | None, margin: float) -> str:
    """Whether a gain is shown to be above -margin. Finding no difference does not show that."""
    if gain and gain[0] > -margin:
        return "pass"
    return "fail" if gain and gain[1] < -margin else "inconclusive"
