"""Scorers that measure how close the output is to the expected text."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sized
from dataclasses import dataclass
from functools import cache

from marshmallow import fields
lazy from rapidfuzz.distance import Levenshtein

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

    def measures(self, output: str, references: list[str]) -> Iterator[float]:
        raise NotImplementedError

    def score(self, sample: Sample) -> Score:
        references = [comparable(item) for item in references_of(sample)]
        if not references:
            return NO_EXPECTED
        return self.judge(max(self.measures(comparable(sample.output), references)))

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

    def measures(self, output: str, references: list[str]) -> Iterator[float]:
        got = output.casefold() if self.ignore_case else output
        for expected in references:
            require_comparable(output, expected)
            wanted = expected.casefold() if self.ignore_case else expected
            longest = max(len(got), len(wanted), 1)
            yield (longest - Levenshtein.distance(got, wanted)) / longest


@scorer("token_f1", version=1)
@dataclass(frozen=True)
class TokenF1(Similarity):
    """Scores the overlap of words with the expected text, whatever their order and letter case."""

    def measures(self, output: str, references: list[str]) -> Iterator[float]:
        got = Counter(words(output))
        length = got.total()
        for expected in references:
            wanted = Counter(words(expected))
            yield (
                2 * (wanted & got).total() / (length + wanted.total()) if got and wanted else float(output == expected)
            )
