"""The scorer for classification and multiple choice."""

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property

from marshmallow import ValidationError

from evalbook.rules.values import Json, excerpt
from evalbook.scorers.base import NO_EXPECTED, Sample, Score, Scorer, scorer, setting
from evalbook.scorers.builtin.text import comparable
from evalbook.scorers.metrics import Classification, Metric, short_name
from evalbook.scorers.settings import Texts

_DECORATION = " \t\r\n\u00a0.:!()[]*`\"'“”‘’"


def _bare(value: Json) -> str:
    text = comparable(value, ignore_case=True)
    # A leading point or bracket can be all that tells two labels apart, as in ".5" or ":)".
    return text.rstrip(_DECORATION).lstrip(_DECORATION.replace(".", "")) or text.strip()


def _code(label: str) -> str:
    """Facts outlive the output, so they hold a code by which a known label is recognised, not the text."""
    return hashlib.blake2s(label.encode(errors="surrogatepass"), digest_size=4).hexdigest()


@scorer("choice", version=1)
@dataclass(frozen=True)
class Choice(Scorer):
    """Passes when the output is the expected label, whatever its letter case, quotes or brackets."""

    choices: list[str] | None = setting(Texts(), "The labels that exist. Any other answer fails.")

    def __post_init__(self) -> None:
        if self.choices and len(self._labels) < len(self.choices):
            raise ValidationError("Two of these differ only in letter case or punctuation.", "choices")

    @cached_property
    def _labels(self) -> dict[str, str]:
        return {_bare(choice): choice for choice in self.choices or ()}

    def score(self, sample: Sample) -> Score:
        if sample.expected is None or not (wanted := _bare(sample.expected)):
            return NO_EXPECTED
        if self.choices and wanted not in self._labels:
            return Score.unsupported(f"The expected value {excerpt(sample.expected)} is not among the choices.")
        got = _bare(sample.output)
        if not got or (self.choices and got not in self._labels):
            score = Score.unreadable(f"The output {excerpt(sample.output)} is not one of the choices.")
            return score._replace(facts=self._facts(wanted, None))
        if got == wanted:
            return Score("pass", 1.0, facts=self._facts(wanted, got))
        reason = f"Expected {excerpt(sample.expected)}, got {excerpt(sample.output)}."
        return Score("fail", 0.0, reason, facts=self._facts(wanted, got))

    def _facts(self, wanted: str, got: str | None) -> Json:
        return {"label": short_name(wanted), "expected": _code(wanted), "got": got and _code(got)}

    def facts_without_output(self, sample: Sample) -> Json:
        return self.score(replace(sample, output="")).facts

    def metric(self) -> Metric:
        return Classification({_code(bare): short_name(choice) for bare, choice in self._labels.items()})
