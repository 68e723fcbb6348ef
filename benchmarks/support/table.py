"""Figures, and their table."""

from collections import defaultdict
from statistics import median
from typing import NamedTuple

MISSED = "MISSED"
_MOST_TIME_RATIO, _MOST_MEMORY_RATIO = 12, 1.5
LEGEND = (
    "CPU is that of all EvalBook's processes on the larger input. Peak is the largest one's resident memory. Ten times "
    f"the input may take {_MOST_TIME_RATIO} times as long and, where work streams, {_MOST_MEMORY_RATIO} times the peak."
)


class Figure(NamedTuple):
    """Less is better."""

    work: str
    door: str
    value: float
    unit: str = "s"
    target: float | None = None
    cpu_seconds: float | None = None
    megabytes: float | None = None
    most_megabytes: float | None = None
    streams: bool = False


def lines(found: dict[int | None, list[list[Figure]]]) -> list[str]:
    """`found` has each run's figures, by size. The smaller size is first."""
    rows = defaultdict(lambda: defaultdict(list))
    for size, runs in found.items():
        for figure in (figure for run in runs for figure in run):
            rows[figure.work, figure.door][size].append(figure)
    sizes = [f"{size:,} rows" for size in found] + ["Ratio"] if len(found) > 1 else ["Measured"]
    cells = [["Work", "Door", *sizes, "CPU", "Peak MB", "Target"], ["---", "---", *["--:"] * (len(sizes) + 2), "---"]]
    cells += ([*name, *_cells([_median(by_size[size]) for size in found])] for name, by_size in rows.items())
    return [f"| {' | '.join(row)} |" for row in cells]


def _median(figures: list[Figure]) -> Figure:
    measured = [name for name in ("value", "cpu_seconds", "megabytes") if getattr(figures[0], name) is not None]
    return figures[0]._replace(**{name: median(getattr(one, name) for one in figures) for name in measured})


def _cells(figures: list[Figure]) -> list[str]:
    small, large = figures[0], figures[-1]
    cells, met = [_amount(one.value, one.unit) for one in figures], defaultdict(list)
    for one in figures:
        if one.target:
            met[_amount(one.target, one.unit)].append(one.value <= one.target)
        if one.most_megabytes:
            met[f"{one.most_megabytes} MB"].append(one.megabytes <= one.most_megabytes)
    if len(figures) > 1:
        cells.append(f"{large.value / small.value:.1f}")
        if large.value > _MOST_TIME_RATIO * small.value:
            met["ratio"].append(False)
        if large.streams:
            met["flat memory"].append(large.megabytes <= _MOST_MEMORY_RATIO * small.megabytes)
    cells.append("" if large.cpu_seconds is None else _amount(large.cpu_seconds, "s"))
    cells.append(" / ".join(f"{one.megabytes:.0f}" for one in figures if one.megabytes))
    return [*cells, "; ".join(f"{target} {'met' if all(each) else MISSED}" for target, each in met.items())]


def _amount(value: float, unit: str) -> str:
    if unit != "s":
        return f"{value:,.0f} {unit}"
    return f"{value:.2f} s" if value >= 1 else f"{value * 1000:.0f} ms"
