"""Pairing a run's examples with a baseline's. The baseline's lines are in bundles, so their form is fixed."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from math import fsum
from typing import NamedTuple

from evalbook.rules.digests import digest_of
from evalbook.rules.evidence import UNDECIDED, CaseEvidence, Result
from evalbook.rules.values import JsonObject, decode, encode
from evalbook.scorers.base import Sample
from evalbook.scorers.checks import Check

CHANGES = ("broken", "fixed", "same", "undecided", "edited", "added", "removed")


class ExampleEvidence(NamedTuple):
    """An example's results by check, one for each repeat."""

    kind: str
    key: str
    content: str
    results: Mapping[str, Sequence[Result]]


Pair = tuple[ExampleEvidence | None, ExampleEvidence | None]


class Baseline(NamedTuple):
    """`examples` has those that the run shares first, in the run's order, so that pairing needs no memory.

    `fingerprints` are those of its checks.
    """

    fingerprints: Mapping[str, str]
    examples: Iterable[ExampleEvidence]


def content_digest(input_json: str, expected_json: str, checks_json: str) -> str:
    """Metadata is left out: a new tag does not make another example."""
    return digest_of(f"[{input_json},{expected_json},{checks_json}]".encode())


def with_content(case: CaseEvidence, example: Sample) -> CaseEvidence:
    if case.kind != "example":
        return case
    return case._replace(content=content_digest(*map(encode, (example.input, example.expected, example.checks))))


def by_example(cases: Iterable[CaseEvidence]) -> Iterator[ExampleEvidence]:
    """`cases` come in the evaluation's order, in which an example's repeats are neighbours."""
    for (kind, key), group in groupby(cases, key=lambda case: case[:2]):
        repeats = list(group)
        results: dict[str, list[Result]] = {}
        for case in repeats:
            for check_id, result in case.results.items():
                results.setdefault(check_id, []).append(result)
        yield ExampleEvidence(kind, key, repeats[0].content, results)


def paired(baseline: Iterable[ExampleEvidence], run: Iterable[ExampleEvidence]) -> Iterator[Pair]:
    earlier = iter(baseline)
    before = next(earlier, None)
    for after in run:
        if before and before[:2] == after[:2]:
            yield before, after
            before = next(earlier, None)
        else:
            yield None, after
    if before:
        yield before, None
        yield from ((removed, None) for removed in earlier)


def pass_share(repeats: Sequence[Result]) -> float:
    return [result.status for result in repeats].count("pass") / len(repeats)


def mean_score(repeats: Sequence[Result]) -> float:
    return fsum(result.score or 0.0 for result in repeats) / len(repeats)


def change_of(check: Check, before: ExampleEvidence | None, after: ExampleEvidence | None) -> str | None:
    """One of CHANGES, or None where the check applied on neither side."""
    old, new = before and before.results.get(check.id), after and after.results.get(check.id)
    if not (before and after and old and new):
        return "removed" if old else "added" if new else None
    if before.content != after.content:
        return "edited"
    # Leaving out a repeat that has no score would flatter the run.
    if any(result.status in UNDECIDED or (check.direction and result.score is None) for result in (*old, *new)):
        return "undecided"
    gain = pass_share(new) - pass_share(old)
    return "fixed" if gain > 0 else "broken" if gain < 0 else "same"


def preference_of(check: Check, repeats: Sequence[Result]) -> str:
    """The change that a pairwise judge found: a win is `fixed` and a loss `broken`. A tie scores a half."""
    if any(result.status in UNDECIDED for result in repeats):
        return "undecided"
    # An output in which the selector found nothing was never judged, and loses.
    lead = sum(-0.5 if one.score is None else (one.score - 0.5) * check.direction for one in repeats)
    return "fixed" if lead > 0 else "broken" if lead < 0 else "same"


def baseline_line(example: ExampleEvidence) -> str:
    results = {
        check_id: [
            [result.status, None if result.score is None else result.score + 0.0, result.assurance]
            for result in repeats
        ]
        for check_id, repeats in sorted(example.results.items())
    }
    return encode({"kind": example.kind, "id": example.key, "content": example.content, "results": results})


def read_baseline_line(line: str) -> ExampleEvidence:
    example: JsonObject = decode(line)
    results = {check_id: [Result(*result) for result in repeats] for check_id, repeats in example["results"].items()}
    return ExampleEvidence(example["kind"], example["id"], example["content"], results)
