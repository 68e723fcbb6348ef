"""Scorers that read a number from the output."""

import re
from dataclasses import dataclass
from fractions import Fraction

from marshmallow import fields, validate

from evalbook.rules.values import Json, excerpt
from evalbook.scorers.base import LARGEST_SCORE, NO_EXPECTED, Sample, Score, Scorer, scorer, setting
from evalbook.scorers.settings import one_of, require_bounds

_NUMBER = re.compile(
    r"""
    (?P<minus>(?<![\w)])(?:[-−\u2010-\u2013][*_]*+|minus\ |negative\ ))?
    (?P<currency>[$€£¥])?
    (?P<digits>(?:[1-9]\d{0,2}(?:,\d{3})++(?!\d)|\d++)(?:\.\d++)?|(?<![\w.])\.\d++)
    (?P<exponent>e[-+]?\d++)?
    (?:/(?P<divisor>[1-9]\d*+)(?![.,]\d))?
    (?:\ ?(?P<scale>dozen|hundred|thousand|million|billion|trillion|bn|k|(?-i:[MB])|(?(currency)[mb]|(?!)))s?\b)?
    """,
    re.VERBOSE | re.IGNORECASE,
)
_SCALES = {
    word: scale
    for scale, words in {
        1: [""],
        12: ["dozen"],
        100: ["hundred"],
        10**3: ["k", "thousand"],
        10**6: ["m", "million"],
        10**9: ["b", "bn", "billion"],
        10**12: ["trillion"],
    }.items()
    for word in words
}
# Next to digits, each of these makes them part of another number.
_NOTATION = re.compile(r"[√∛π^≤≥±²³¹⁰-⁹¼-¾⅐-⅞]|\\(?:sqrt|pi)|\b(?:sqrt|pi)\b")
_LONGEST_NUMBER = 300


def read_number(value: Json, pick: str | None = None) -> Fraction:
    """The exact number in a value; only an output has a `pick`. A ValueError completes the sentence "The value …"."""
    if type(value) in (int, float):
        return Fraction(repr(value))
    matches = list(_NUMBER.finditer(value)) if isinstance(value, str) else []
    if not matches:
        raise ValueError("holds no number")
    if pick in (None, "only") and len(matches) > 1:
        advice = "set `pick: last` or `pick: first`, or select" if pick else "select"
        raise ValueError(f"holds {len(matches)} numbers; {advice} the one that is meant")
    return _exact(matches[-1 if pick == "last" else 0])


def _exact(match: re.Match[str]) -> Fraction:
    text, (start, end) = match.string, match.span()
    before, after = text[max(0, start - 8) : start].rstrip(" ({"), text[end : end + 8].lstrip()
    ends_before = any(found.end() == len(before) for found in _NOTATION.finditer(before))
    if ends_before or _NOTATION.match(after):
        raise ValueError("holds a number in a notation that this scorer does not read")
    exponent = match["exponent"] or "e0"
    if len(match[0]) > _LONGEST_NUMBER or abs(int(exponent[1:])) > _LONGEST_NUMBER:
        raise ValueError("holds a number that is too large to compare")
    number = Fraction(match["digits"].replace(",", "") + exponent) / int(match["divisor"] or 1)
    return number * _SCALES[(match["scale"] or "").casefold()] * (-1 if match["minus"] else 1)


@scorer("number", version=1)
@dataclass(frozen=True)
class Number(Scorer):
    """Passes when the number in the output is the expected number."""

    tolerance: float = setting(
        fields.Float(validate=validate.Range(0)), "The largest difference that passes.", default=0
    )
    pick: str = setting(
        one_of("only", "first", "last"), "Which number counts where the output has several.", default="only"
    )

    def score(self, sample: Sample) -> Score:
        if sample.expected is None:
            return NO_EXPECTED
        try:
            wanted = read_number(sample.expected)
        except ValueError as error:
            return Score.unsupported(f"The expected value {excerpt(sample.expected)} {error}.")
        try:
            got = read_number(sample.output, self.pick)
        except ValueError as error:
            return Score.unreadable(f"The output {excerpt(sample.output)} {error}.")
        if got == wanted or abs(got - wanted) <= read_number(self.tolerance):
            return Score.passed()
        return Score.failed(f"Expected {_written(wanted)}, got {_written(got)}.")


def _written(number: Fraction) -> str:
    if number.denominator == 1 or abs(number) > LARGEST_SCORE:
        return excerpt(int(number))
    return repr(float(number))


@scorer("score", version=1)
@dataclass(frozen=True)
class GivenScore(Scorer):
    """Takes the output itself as the score, and passes when it is within bounds."""

    graded = True

    min: float | None = setting(fields.Float(), "The lowest score that passes.")
    max: float | None = setting(fields.Float(), "The highest score that passes.")

    def __post_init__(self) -> None:
        require_bounds(self.min, self.max)

    @property
    def direction(self) -> int:
        return (self.max is None) - (self.min is None)

    def score(self, sample: Sample) -> Score:
        value = _as_score(sample.output)
        if value is None:
            return Score.unreadable(f"The output {excerpt(sample.output)} is not a score.", None)
        if self.min is not None and value < self.min:
            return Score.failed(f"The score is {value}; it needs {self.min}.", value)
        if self.max is not None and value > self.max:
            return Score.failed(f"The score is {value}; the most is {self.max}.", value)
        return Score.passed(value)


def _as_score(value: Json) -> float | None:
    if isinstance(value, str):
        value = {"true": 1, "false": 0}.get(value.strip().casefold(), value)
    try:
        number = float(value)
    except TypeError, ValueError, OverflowError:
        return None
    return number if abs(number) <= LARGEST_SCORE else None
