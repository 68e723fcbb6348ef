"""Where a comparison's marks go in its charts, as percentages of their size."""

from collections.abc import Sequence
from math import floor, log10
from typing import NamedTuple

from evalbook.rules.values import JsonObject
from evalbook.web.filters import dollars


class Point(NamedTuple):
    number: int
    name: str
    x: float
    y: float
    low: float
    high: float
    said: str


class Scatter(NamedTuple):
    title: str
    points: list[Point]
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]


def milliseconds(latency: float | None) -> str:
    if latency is None:
        return "unknown"
    return f"{latency:.3g} ms" if latency < 999.5 else f"{latency / 1000:.3g} s"


def round_up(value: float) -> float:
    """The next figure that makes a good end of an axis."""
    if not 1e-100 < value < 1e100:
        return max(1.0, value)
    unit = 10.0 ** floor(log10(value))
    return next(step * unit for step in (1, 2, 3, 4, 5, 6, 8, 10, 20) if step * unit >= value)


def reach_of(comparisons: Sequence[JsonObject]) -> float:
    """How far from zero one check's plot of differences goes."""
    values = [end for one in comparisons for end in one["interval"] or [one["difference"] or 0]]
    margins = [one["no_worse_than"]["margin"] for one in comparisons if one["no_worse_than"]]
    return round_up(max(map(abs, values + margins)))


def scatter(measure: str, sides: Sequence[tuple[str, JsonObject | None, JsonObject]], by: str) -> Scatter | None:
    """Quality against `cost` or `latency`. A side is a name, the report's check and the evaluation's figures."""
    said_x = dollars if by == "cost" else milliseconds
    said_y = "{:.3g}".format if measure == "score" else lambda rate: f"{100 * rate:.3g}%"
    found: list[tuple[int, str, float, float, float, float]] = []
    for number, (name, check, figures) in enumerate(sides):
        cost = figures["cost_usd"] and 1000 * figures["cost_usd"] / figures["outputs"]
        x = cost if by == "cost" else figures["median_latency_ms"]
        y = check["mean_score" if measure == "score" else "pass_rate"] if check else None
        if check and x is not None and y is not None:
            interval = check["metrics"].get("mean_score_interval") if measure == "score" else check["interval"]
            low, high = interval or (y, y)
            found.append((number, name, x, y, low, high))
    if len(found) < 2:
        return None
    right = round_up(1.05 * max(one[2] for one in found))
    lowest, highest = min(one[4] for one in found), max(one[5] for one in found)
    step = round_up((highest - lowest) / 4 or abs(highest) / 4)
    bottom = floor(lowest / step) * step
    top = max(-floor(-highest / step) * step, bottom + step)

    def at(value: float) -> float:
        return round(100 * (top - value) / (top - bottom), 2)

    levels = [bottom + step * index for index in range(round((top - bottom) / step) + 1)]
    return Scatter(
        "cost of 1,000 outputs" if by == "cost" else "median latency",
        [
            Point(number, name, round(100 * x / right, 2), at(y), at(low), at(high), f"{said_y(y)} at {said_x(x)}")
            for number, name, x, y, low, high in found
        ],
        [(100 * share, said_x(right * share)) for share in (0, 0.5, 1)],
        [(at(level), said_y(level)) for level in levels if measure == "score" or level < 1.001],
    )
