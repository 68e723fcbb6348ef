"""Where the marks of a suite's charts go. Coordinates are percentages, from the top left."""

from collections import defaultdict
from collections.abc import Sequence
from math import ceil, floor
from typing import NamedTuple

from evalbook.reports.models import Report
from evalbook.rules.values import JsonObject


class Point(NamedTuple):
    report: Report
    check: JsonObject
    x: float
    y: float
    top: float
    bottom: float


class Chart(NamedTuple):
    """`band` is an SVG point list, and `threshold` is a path. The axis runs from `low` to `high`."""

    points: list[Point]
    band: str
    threshold: str
    low: float
    high: float


def pass_rate_charts(reports: Sequence[Report]) -> dict[str, Chart]:
    series = defaultdict(list)
    for report in reports:
        for check in report.body["checks"]:
            if check["pass_rate"] is not None:
                series[check["id"]].append((report, check))
    return {check_id: _chart(results) for check_id, results in series.items()}


def _chart(results: list[tuple[Report, JsonObject]]) -> Chart:
    rates = [rate for _, check in results for rate in (*_interval(check), check["min_pass_rate"]) if rate is not None]
    low = min(floor(min(rates) * 10), 9) / 10
    high = max(ceil(max(rates) * 10) / 10, low + 0.1)
    step = 100 / len(results)

    def height(rate: float) -> float:
        return round((high - rate) / (high - low) * 100, 2)

    points, threshold = [], []
    for index, (report, check) in enumerate(results):
        bottom, top = map(height, _interval(check))
        points.append(Point(report, check, round((index + 0.5) * step, 2), height(check["pass_rate"]), top, bottom))
        if check["min_pass_rate"] is not None:
            threshold.append((index, height(check["min_pass_rate"])))
    edge = [(point.x, point.top) for point in points] + [(point.x, point.bottom) for point in reversed(points)]
    return Chart(
        points,
        band=" ".join(f"{x},{y}" for x, y in edge),
        threshold="".join(f"{'L' if n else 'M'}{i * step:.2f},{y}h{step:.2f}" for n, (i, y) in enumerate(threshold)),
        low=low,
        high=high,
    )


def _interval(check: JsonObject) -> list[float]:
    return list(check["interval"] or [check["pass_rate"]] * 2)


def weakest_rate(report: Report) -> float:
    """The lowest pass rate among the required checks, or among all if none is required."""
    checks = report.body["checks"]
    counted = [check for check in checks if check["required"]] or checks
    return float(min(check["pass_rate"] or 0 for check in counted))
