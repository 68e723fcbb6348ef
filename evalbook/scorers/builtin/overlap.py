"""The n-gram and subsequence measures of translation and summarisation, each from 0 to 1."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from marshmallow import fields
lazy from rapidfuzz.distance import LCSseq
lazy from sacrebleu.metrics.bleu import BLEU
lazy from sacrebleu.metrics.chrf import CHRF

from evalbook.rules.values import Json, as_text
from evalbook.scorers.base import NO_EXPECTED, Sample, Score, scorer, setting
from evalbook.scorers.builtin.similarity import Similarity, references_of, require_comparable, words
from evalbook.scorers.metrics import Corpus, Metric
from evalbook.scorers.settings import one_of

_MOST_CHARACTERS = 1_000_000


@dataclass(frozen=True)
class _Ngrams(Similarity):
    """Each result keeps sacreBLEU's counts, from which the report takes the exact corpus score.

    sacreBLEU has no public name for those counts, so the tests compare with its public scores.
    """

    ignore_case: bool = setting(fields.Boolean(), "Ignore letter case.", default=False)

    def _build(self, *, corpus: bool) -> Any:
        raise NotImplementedError

    @cached_property
    def _segment(self) -> Any:
        return self._build(corpus=False)

    def _counts(self, output: str, sample: Sample) -> list[int] | None:
        # Not normalised, as in published scores.
        references = [as_text(reference) for reference in references_of(sample)]
        if not any(reference.strip() for reference in references):
            return None
        if len(output) + sum(map(len, references)) > _MOST_CHARACTERS:
            raise ValueError("the texts are too long to compare")
        metric, prepare = self._segment, self._segment._preprocess_segment
        wanted = metric._extract_reference_info([prepare(reference) for reference in references])
        return list(metric._compute_segment_statistics(prepare(output), wanted))

    def score(self, sample: Sample) -> Score:
        counts = self._counts(as_text(sample.output), sample)
        return NO_EXPECTED if counts is None else self.judge(_share(self._segment, counts))._replace(facts=counts)

    def facts_without_output(self, sample: Sample) -> Json:
        return self._counts("", sample)

    def metric(self) -> Metric:
        return Corpus(lambda counts: _share(self._build(corpus=True), counts))


def _share(metric: Any, counts: list[int]) -> float:
    # Rounding undoes the error of exp(log(100)), so that a perfect match is exactly 1.
    return round(float(metric._compute_score_from_stats(counts).score) / 100, 14)


@scorer("chrf", version=1)
@dataclass(frozen=True)
class Chrf(_Ngrams):
    """Scores the character n-grams shared with the expected text (chrF2), and the corpus as a whole."""

    def _build(self, *, corpus: bool) -> Any:
        return CHRF(lowercase=self.ignore_case)


@scorer("bleu", version=1)
@dataclass(frozen=True)
class Bleu(_Ngrams):
    """Scores the word n-grams shared with the expected text (BLEU), and the corpus as a whole."""

    tokenize: str = setting(
        one_of("13a", "intl", "zh", "char", "none"),
        "How text is split: zh for Chinese, char for Japanese.",
        default="13a",
    )

    def _build(self, *, corpus: bool) -> Any:
        return BLEU(lowercase=self.ignore_case, tokenize=self.tokenize, effective_order=not corpus)

    def _counts(self, output: str, sample: Sample) -> list[int] | None:
        counts = super()._counts(output, sample)
        # Each would keep its last 65,536 texts: gigabytes of long ones, and past their erasure.
        outer = self._segment.tokenizer
        for tokenizer in (outer, getattr(outer, "_post_tokenizer", outer)):
            if hasattr(type(tokenizer).__call__, "cache_clear"):
                tokenizer.__call__.cache_clear()
        return counts


@scorer("rouge_l", version=1)
@dataclass(frozen=True)
class RougeL(Similarity):
    """Scores the longest sequence of words shared, in order, with the expected text (ROUGE-L F1)."""

    def measures(self, output: str, references: list[str]) -> Iterator[float]:
        numbers: dict[str, int] = {}
        got = [numbers.setdefault(word, len(numbers)) for word in words(output)]
        for expected in references:
            wanted = [numbers.get(word, len(numbers)) for word in words(expected)]
            require_comparable(got, wanted)
            both = len(got) + len(wanted)
            yield 2 * LCSseq.similarity(got, wanted) / both if got and wanted else float(output == expected)
