"""Answers against true labels: a classifier's, or a judge's against people's."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from math import sqrt

from evalbook.stats.means import Interval
from evalbook.stats.proportions import DEFAULT_CONFIDENCE, z_value


def _ratio(part: float, whole: float) -> float | None:
    return part / whole if whole else None


class Confusion[Label: Hashable]:
    """Counts by (true label, answer). A figure with nothing to count is None.

    For a judge, sensitivity is `recall("pass")` and specificity is `recall("fail")`.
    """

    def __init__(self, cells: Mapping[tuple[Label, Label], int]) -> None:
        self.cells = Counter(cells)
        self.true: Counter[Label] = Counter()
        self.answered: Counter[Label] = Counter()
        for (true, answer), count in cells.items():
            self.true[true] += count
            self.answered[answer] += count
        self.total = self.true.total()
        self.agreed = sum(self.cells[label, label] for label in self.true)

    def matrix(self, rows: Sequence[Label], columns: Sequence[Label]) -> list[list[int]]:
        return [[self.cells[true, answer] for answer in columns] for true in rows]

    def precision(self, label: Label) -> float | None:
        return _ratio(self.cells[label, label], self.answered[label])

    def recall(self, label: Label) -> float | None:
        return _ratio(self.cells[label, label], self.true[label])

    def f1(self, label: Label) -> float | None:
        return _ratio(2 * self.cells[label, label], self.true[label] + self.answered[label])

    def agreement(self) -> float | None:
        return _ratio(self.agreed, self.total)

    def kappa(self) -> float | None:
        """Cohen's: agreement beyond chance."""
        chance = sum(count * self.answered[label] for label, count in self.true.items())
        return _ratio(self.agreed * self.total - chance, self.total**2 - chance)


def _clipped(rate: float) -> float:
    return min(1.0, max(0.0, rate))


def _youden(specificity: float, sensitivity: float) -> float | None:
    """None for a judge that is no better than chance, allowing for rounding in the two shares."""
    index = specificity + sensitivity - 1
    return index if index > 1e-12 else None


def rogan_gladen(rate: float, specificity: float, sensitivity: float) -> float | None:
    """A judge's pass rate, corrected for its known errors."""
    index = _youden(specificity, sensitivity)
    return index and _clipped((rate + specificity - 1) / index)


def lee_interval(
    rate: float,
    specificity: float,
    sensitivity: float,
    *,
    judged: int,
    labelled_fail: int,
    labelled_pass: int,
    confidence: float = DEFAULT_CONFIDENCE,
) -> Interval | None:
    """The corrected rate's interval, which counts the labels' own uncertainty (Lee et al. 2025)."""
    z = z_value(confidence)
    n, m0, m1 = judged + z * z, labelled_fail + 2, labelled_pass + 2
    p = (rate * judged + z * z / 2) / n
    q0, q1 = (specificity * labelled_fail + 1) / m0, (sensitivity * labelled_pass + 1) / m1
    index = _youden(q0, q1)
    if not (index and _youden(specificity, sensitivity) and judged and labelled_fail and labelled_pass):
        return None
    theta, v0, v1 = (p + q0 - 1) / index, q0 * (1 - q0) / m0, q1 * (1 - q1) / m1
    centre = theta + 2 * z * z * (theta * v1 - (1 - theta) * v0)
    half = z * sqrt(p * (1 - p) / n + (1 - theta) ** 2 * v0 + theta**2 * v1) / index
    low, high = _clipped(centre - half), _clipped(centre + half)
    return (low, high) if low < high else None
