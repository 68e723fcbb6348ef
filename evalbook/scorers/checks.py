"""Applying a suite's checks to a sample. Workers, "try this check" and `verify` all come through here."""

import json
from collections.abc import Mapping, Sequence
from copy import copy
from functools import lru_cache

from evalbook.rules.digests import digest_of
from evalbook.rules.evidence import UNDECIDED, Result
from evalbook.rules.modes import ASSURANCE_RANK, lowest_assurance
from evalbook.rules.values import Json, JsonObject, as_text, decode, encode, excerpt
from evalbook.scorers.base import SCORERS, Sample, Score, build_scorer
from evalbook.scorers.selectors import Selector

SCORER_ASSURANCE = "independently_observed"
# These say what a check needs of its results, or which examples have one. They change no result.
_THRESHOLDS = ("required", "min_pass_rate", "confidence", "min_repeats_passed", "no_worse_than", "where")
_NULL_OUTPUT = Score("missing", None, "The output is null.")
_REDACTED = Score.unsupported(
    "Redaction changed a value that this check reads. Set accept_redacted to score the cleaned value."
)


class Rule:
    """A scorer with its selectors and `negate`."""

    def __init__(self, definition: JsonObject) -> None:
        self.negate: bool = definition.get("negate", False)
        scorer = build_scorer(definition["scorer"], definition.get("config", {}))
        self.scorer = scorer.when_negated() if self.negate else scorer
        self.worst_score = None if self.negate else self.scorer.worst_score
        self.output = Selector(**definition["output"]) if "output" in definition else None
        self.expected = Selector(**definition["expected"]) if "expected" in definition else None

    def score(self, sample: Sample) -> Score:
        try:
            selected = self.select(sample)
            if isinstance(selected, Score):
                return selected
            return self.conclude(self.scorer.score(selected), selected)
        except Exception as error:  # One odd case must not stop the others.
            return Score.error(f"The {self.scorer.name} scorer could not finish: {str(error)[:300]}.")

    def select(self, sample: Sample) -> Sample | Score:
        """The sample that the scorer sees, or the score where there is nothing to show it."""
        if sample.output is None and self.scorer.reads[0] == "output":
            return _NULL_OUTPUT
        if not (self.output or self.expected):
            return sample
        try:
            return self._select_parts(sample)
        except ValueError as error:
            return Score.error(f"A selector could not finish: {error}.")

    def _select_parts(self, sample: Sample) -> Sample | Score:
        selected = copy(sample)
        if self.expected and sample.expected is not None:
            selected.expected = self.expected.select(sample.expected)
            if selected.expected is None:
                return Score.unsupported(f"The selector {self.expected} finds nothing in the expected value.")
        if self.output:
            selected.output = self.output.select(sample.output)
            if selected.output is None:
                reason = f"The selector {self.output} finds nothing in {excerpt(sample.output, around=10**9)}."
                nothing = Score.unreadable(reason, self.worst_score if self.scorer.graded else 0.0)
                return nothing._replace(facts=self.scorer.facts_without_output(selected))
        return selected

    def reads_redacted(self, sample: Sample) -> bool:
        selected = self.output.location(sample.output) if self.output else []
        places = [[name, *selected] if name == "output" else [name] for name in self.scorer.reads]
        return any(
            place[: len(changed)] == changed[: len(place)] for place in places for changed in sample.source["redacted"]
        )

    def conclude(self, score: Score, selected: Sample) -> Score:
        if not self.negate or not score.negatable or score.status in UNDECIDED:
            return score
        value = score.value if self.scorer.graded else float(score.status == "fail")
        if score.status == "fail":
            return score._replace(status="pass", value=value, reason=None)
        reason = f"{self.scorer.describe_pass(selected)}, which this check forbids."
        return score._replace(status="fail", value=value, reason=reason)


@lru_cache(maxsize=4096)
def _rule_from(definition_json: str) -> Rule:
    return Rule(decode(definition_json))


class Check:
    """A check of a suite version, ready to apply. `definition` is what CheckSchema loaded."""

    def __init__(self, definition: JsonObject) -> None:
        self.definition = definition
        self.id: str = definition["id"]
        self.required: bool = definition.get("required", True)
        self.scope: str = definition.get("scope", "case")
        self.margin: float | None = definition.get("no_worse_than", {}).get("margin")
        self.min_pass_rate: float | None = definition.get("min_pass_rate", 1.0 if self.margin is None else None)
        self.min_repeats_passed: int | None = definition.get("min_repeats_passed")
        self.confidence: float | None = definition.get("confidence")
        self.min_assurance: str | None = definition.get("min_assurance")
        self.where = {_label(name): _labels(value) for name, value in definition.get("where", {}).items()}
        self.rule = None if definition.get("per_example") else Rule(definition)
        self.runs_in = self.rule.scorer.runs_in if self.rule else "worker"
        self.direction = self.rule.scorer.direction * (-1 if self.rule.negate else 1) if self.rule else 0
        self.worst_score = self.rule.worst_score if self.rule else None

    def applies_to(self, sample: Sample) -> bool:
        if (self.scope == "subject") != (sample.kind == "subject") and not sample.takes_every_check:
            return False
        # A trace that could not be read may well match, so it must not drop out of the count.
        if self.where and (sample.kind != "trace" or "metadata" in sample.source) and not self._where_redacted(sample):
            metadata = {_label(name): value for name, value in sample.metadata.items()}
            if not all(name in metadata and wanted & _labels(metadata[name]) for name, wanted in self.where.items()):
                return False
        return self.rule is not None or any(own["id"] == self.id for own in sample.checks)

    def _where_redacted(self, sample: Sample) -> bool:
        changed = (place[1:] for place in sample.source.get("redacted", ()) if place[0] == "metadata")
        return bool(self.where) and any(not keys or _label(keys[0]) in self.where for keys in changed)

    def _reads_redacted(self, sample: Sample) -> bool:
        context = self.definition.get("context", {}).get("from")
        return (
            self._where_redacted(sample)
            or any(place[0] == context for place in sample.source["redacted"])
            or any(rule.reads_redacted(sample) for rule in self.rules_for(sample))
        )

    def rules_for(self, sample: Sample) -> list[Rule]:
        if self.rule:
            return [self.rule]
        inherited = {key: self.definition[key] for key in ("output", "expected", "negate") if key in self.definition}
        return [_rule_from(encode(inherited | own)) for own in sample.checks if own["id"] == self.id]

    def apply(self, sample: Sample) -> Result:
        score = self.obstacle(sample) or (
            self.rule.score(sample) if self.rule else all_of([rule.score(sample) for rule in self.rules_for(sample)])
        )
        return self.result(score, assurance_over(sample.assurance))

    def obstacle(self, sample: Sample) -> Score | None:
        """The undecided score of a sample that no scorer of this check may be shown."""
        if sample.problem is None and sample.source.get("redacted") and not self.definition.get("accept_redacted"):
            return _REDACTED if self._reads_redacted(sample) else None
        return sample.problem

    def result(self, score: Score, assurance: str) -> Result:
        too_weak = self.min_assurance and ASSURANCE_RANK[assurance] < ASSURANCE_RANK[self.min_assurance]
        if too_weak and score.status not in UNDECIDED:
            score = Score.unsupported(f"This result is only {assurance}; the check needs {self.min_assurance}.")
        return Result(score.status, score.value, assurance, score.reason, score.facts, score.detail)


def scorer_versions(checks: Sequence[Check]) -> dict[str, int]:
    """The version of each scorer that these checks can call. Examples may bring any."""
    used = {name for check in checks for name in ([check.rule.scorer.name] if check.rule else SCORERS)}
    return {name: SCORERS[name].version for name in sorted(used)}


def fingerprints(checks: Sequence[Check], scorers: Mapping[str, int] | None = None) -> dict[str, str]:
    """A digest of all that decides each check's results. `scorers` are versions, by default today's."""
    versions, digests = scorers or scorer_versions(checks), {}
    for check in checks:
        scoring = {name: value for name, value in check.definition.items() if name not in _THRESHOLDS}
        # Examples may bring any scorer, but a new one, at version 1, changes no earlier result.
        revised = {name: version for name, version in versions.items() if version > 1}
        version = versions[check.rule.scorer.name] if check.rule else revised
        digests[check.id] = digest_of(json.dumps([scoring, version], sort_keys=True).encode())
    return digests


def all_of(scores: list[Score]) -> Score:
    """One score for several rules that must all hold."""
    for status in ("fail", *UNDECIDED):
        if reasons := [score.reason or "" for score in scores if score.status == status]:
            return Score(status, 0.0 if status == "fail" else None, " ".join(reasons))
    return Score.passed()


@lru_cache
def assurance_over(input_assurance: str) -> str:
    return lowest_assurance([SCORER_ASSURANCE, input_assurance])


def _label(value: Json) -> str:
    # Spreadsheets give "Law", "law " and "LAW"; leaving one out of the count could hide its failure.
    return as_text(value).strip().casefold()


def _labels(value: Json) -> set[str]:
    return {_label(item) for item in (value if isinstance(value, list) else [value])}
