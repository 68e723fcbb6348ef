"""Trying a check on a few examples. Nothing is stored."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import NamedTuple

from sqlalchemy import select

from evalbook.datasets.models import DatasetVersion, Example, ExampleOutput
from evalbook.datasets.read import select_examples
from evalbook.evaluations.models import Case, Evaluation
from evalbook.evaluations.read import load_cases
from evalbook.platform.bulk import stream_rows
from evalbook.platform.database import db
from evalbook.rules.evidence import Result
from evalbook.rules.values import decode, parse
from evalbook.scorers.base import Sample
from evalbook.scorers.checks import Check
from evalbook.scorers.samples import example_sample
from evalbook.suites.models import Suite

_SHOWN = 5
_MOST_SCANNED = 50_000
_MOST_CANDIDATES = 50


class Tried(NamedTuple):
    """`selected` is what the scorer saw, or None where a selector found nothing."""

    key: str
    sample: Sample
    selected: Sample | None
    result: Result


class Trial(NamedTuple):
    """`note` says where the outputs came from, or why there are no cases."""

    note: str
    cases: list[Tried]


class _Candidate(NamedTuple):
    position: int
    key: str
    sample: Sample


def try_check(check: Check, dataset: DatasetVersion | None, suite: Suite | None, typed_output: str = "") -> Trial:
    """Scores the typed output, else the dataset's own outputs, else those of the suite's latest evaluation."""
    if check.rule and check.rule.scorer.needs_admin:
        return Trial(f"A {check.rule.scorer.name} check runs only in an evaluation. Its settings are valid.", [])
    candidates = list(islice(_candidates(check, dataset), _MOST_CANDIDATES))
    if not candidates:
        return Trial("No example was found that this check applies to.", [])
    if typed_output:
        return _trial(check, "The output that you typed.", [_with_typed(candidates[0], typed_output)])
    if dataset and (found := list(islice(_with_own_outputs(dataset, candidates), _SHOWN))):
        return _trial(check, "Outputs from the dataset.", found)
    latest = suite and db.session.scalar(
        select(Evaluation).filter_by(suite_id=suite.id, status="completed").order_by(Evaluation.id.desc()).limit(1)
    )
    if latest and (found := list(islice(_from_evaluation(latest, candidates), _SHOWN))):
        return _trial(check, f"Outputs from evaluation {latest.id}.", found)
    return Trial("There are no outputs to score yet. Type one, and try again.", [])


def _candidates(check: Check, dataset: DatasetVersion | None) -> Iterator[_Candidate]:
    if check.scope == "subject":
        yield _Candidate(0, "subject", Sample(kind="subject"))
    elif dataset is None:
        if check.applies_to(Sample()):
            yield _Candidate(0, "–", Sample())
    else:
        rows = chain.from_iterable(stream_rows(select_examples(dataset.id), Example.position))
        for position, key, *values in islice(rows, _MOST_SCANNED):
            if check.applies_to(sample := example_sample(*values)):
                yield _Candidate(position, key, sample)


def _with_typed(candidate: _Candidate, text: str) -> _Candidate:
    candidate.sample.output, candidate.sample.problem = text, None
    if candidate.sample.kind == "subject":
        with suppress(ValueError):
            candidate.sample.output = parse(text)
    return candidate


def _with_own_outputs(dataset: DatasetVersion, candidates: list[_Candidate]) -> Iterator[_Candidate]:
    outputs = select(ExampleOutput.output_json).filter_by(version_id=dataset.id).order_by(ExampleOutput.repeat)
    for candidate in candidates if dataset.output_count else ():
        if output_json := db.session.scalar(outputs.filter_by(position=candidate.position).limit(1)):
            candidate.sample.output, candidate.sample.problem = decode(output_json), None
            yield candidate


def _from_evaluation(evaluation: Evaluation, candidates: list[_Candidate]) -> Iterator[_Candidate]:
    cases = select(Case.id).filter_by(evaluation_id=evaluation.id, repeat=1)
    for candidate in candidates:
        example = candidate.sample
        same = cases.filter_by(kind=example.kind)
        same = same if example.kind == "subject" else same.filter_by(key=candidate.key)
        for case in load_cases(evaluation, db.session.scalars(same).all()):
            # The evaluation may have pinned another dataset, where this id is another question.
            if not case.sample.problem and case.sample.input == example.input:
                sample = case.sample
                sample.expected, sample.metadata, sample.checks = example.expected, example.metadata, example.checks
                yield candidate._replace(sample=sample)


def _trial(check: Check, note: str, found: list[_Candidate]) -> Trial:
    return Trial(note, [Tried(key, sample, _selected(check, sample), check.apply(sample)) for _, key, sample in found])


def _selected(check: Check, sample: Sample) -> Sample | None:
    # Whatever stops a selector is reported as the result's reason.
    with suppress(Exception):
        selected = check.rule.select(sample) if check.rule else sample
        if isinstance(selected, Sample):
            return selected
    return None
