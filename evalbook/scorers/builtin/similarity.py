"""Scorers that measure how close the output is to the expected text."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sized
from dataclasses import dataclass
from functools import cache

from marshmallow import fields

from evalbook.rules.values import Json
from evalbook.scorers.base import NO_EXPECTED, Sample, Score, Scorer, scorer, setting
from evalbook.scorers.builtin.text import comparable
from evalbook.scorers.settings import share

_ASCII_WORD = re.compile(r"\w+")
_MOST_CHARACTER_PAIRS = 10**10


@cache
def _any_word() -> re.Pattern[str]:
    # Python's \w leaves out the marks that are the vowels of Indic scripts, Thai and others.
    marks = "".join(chr(code) for code in range(0x10000) if unicodedata.category(chr(code))[0] == "M")
    # Han and kana are written without spaces, so each character is a word.
    unspaced = "\u3040-\u30ff\u3400-\u9fff"
    return re.compile(rf"[{unspaced}]|(?:[^\W{unspaced}]|[{marks}])+")


def words(text: str) -> list[str]:
    return (_ASCII_WORD if text.isascii() else _any_word()).findall(text.casefold())


def references_of(sample: Sample) -> list[Json]:
    several = isinstance(sample.expected, list) and not isinstance(sample.output, list)
    return [item for item in (sample.expected if several else [sample.expected]) if item is not None]


def require_comparable(output: Sized, expected: Sized) -> None:
    if len(output) * len(expected) > _MOST_CHARACTER_PAIRS:
        raise ValueError("the two texts are too long to compare")


@dataclass(frozen=True)
class Similarity(Scorer):
    """A measure from 0 to 1 with a threshold. Against a list of expected texts, the best one counts."""

    graded = True
    worst_score = 0.0

    min_score: float = setting(share(), "The lowest score that passes, from 0 to 1.", default=0.8)

    def measure(self, output: str, expected: str) -> float:
        raise NotImplementedError

    def score(self, sample: Sample) -> Score:
        references = [comparable(item) for item in references_of(sample)]
        if not references:
            return NO_EXPECTED
        return self.judge(max(self.measure(comparable(sample.output), reference) for reference in references))

    def judge(self, value: float) -> Score:
        if value >= self.min_score:
            return Score.passed(value)
        return Score.failed(f"The {self.name} score is {value:.4g}; it needs {self.min_score:g}.", value)

    def always_passes(self) -> bool:
        return self.min_score == 0


@scorer("edit_distance", version=1)
@dataclass(frozen=True)
class EditDistance(Similarity):
    """Scores the share of characters that need no edit to reach the expected text."""

    ignore_case: bool = setting(fields.Boolean(), "Ignore letter case.", default=False)

    def measure(self, output: str, expected: str) -> float:
        from rapidfuzz.distance import Levenshtein

        require_comparable(output, expected)
        if self.ignore_case:
            output, expected = output.casefold(), expected.casefold()
        longest = max(len(output), len(expected), 1)
        return (longest - Levenshtein.distance(output, expected)) / longest


@scorer("token_f1", version=1)
@dataclass(frozen=True)
class TokenF1(Similarity):
    """Scores the overlap of words with the expected text, whatever their order and letter case."""

    def measure(self, output: str, expected: str) -> float:
        got, wanted = Counter(words(output)), Counter(words(expected))
        if not got or not wanted:
            return float(output == expected)
        return 2 * (got & wanted).total() / (got.total() + wanted.total())
