"""Scorers of what an output took to make. An unknown figure is never taken for zero."""

from dataclasses import dataclass

from marshmallow import fields, validate

from evalbook.scorers.base import LARGEST_SCORE, Sample, Score, Scorer, scorer, setting


class Spending(Scorer):
    graded = True

    @property
    def direction(self) -> int:
        return -1

    def _within(self, spent: float | None, most: float, unit: str) -> Score:
        if spent is None or not 0 <= spent <= LARGEST_SCORE:
            return Score.unsupported(f"The {self.name} of this output is not known.")
        if spent <= most:
            return Score.passed(spent)
        return Score.failed(f"The {self.name} is {spent:,.10g} {unit}; the most is {most:,.10g}.", spent)


@scorer("latency", version=1)
@dataclass(frozen=True)
class Latency(Spending):
    """Passes when the output arrived in time. The score is its latency in milliseconds."""

    reads = ("latency_ms",)

    max_ms: float = setting(fields.Float(required=True, validate=validate.Range(0)), "The longest time that passes.")

    def score(self, sample: Sample) -> Score:
        return self._within(sample.latency_ms, self.max_ms, "ms")


@scorer("cost", version=1)
@dataclass(frozen=True)
class Cost(Spending):
    """Passes when the output was cheap enough. The score is its cost in US dollars."""

    reads = ("cost_usd",)

    max_usd: float = setting(fields.Float(required=True, validate=validate.Range(0)), "The highest cost that passes.")

    def score(self, sample: Sample) -> Score:
        return self._within(sample.cost_usd, self.max_usd, "USD")
