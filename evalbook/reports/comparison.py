"""Comparing two finished evaluations of a suite, example by example, in flat memory."""

from collections.abc import Iterator, Sequence
from itertools import groupby, islice
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Row, Select, and_, select
from sqlalchemy.orm import aliased

from evalbook.datasets.models import Example
from evalbook.evaluations.models import Case, Evaluation
from evalbook.evaluations.read import load_results
from evalbook.platform.bulk import fetch_rows, stream_rows
from evalbook.platform.paging import Page
from evalbook.reports.read import report_of
from evalbook.rules.comparisons import adjust_for_variants
from evalbook.rules.evidence import CaseEvidence
from evalbook.rules.refusal import invalid_field, not_found
from evalbook.rules.values import JsonObject
from evalbook.scorers.checks import fingerprints
from evalbook.scorers.comparison import CheckComparison
from evalbook.scorers.pairing import ExampleEvidence, by_example, change_of, content_digest, paired

_Rows = Sequence[Row[*tuple[Any, ...]]]
_Other = aliased(Case)


class ChangedExample(NamedTuple):
    """`change` is one of CHANGES. The ids are those of each side's cases, by repeat, for `load_cases`."""

    kind: str
    key: str
    change: str
    baseline_case_ids: list[int]
    case_ids: list[int]


class Sides:
    """Reads the two evaluations in the order that pairing needs."""

    def __init__(self, baseline: Evaluation, run: Evaluation) -> None:
        self.baseline, self.run = baseline, run
        datasets = (side.suite_version.dataset_version for side in (baseline, run))
        # Within one dataset an id has one content, so the examples need not be read.
        self.reads_content = len({dataset and dataset.digest for dataset in datasets}) > 1

    def run_cases(self) -> Iterator[CaseEvidence]:
        for rows in stream_rows(self._select(self.run), Case.id):
            yield from _evidence(rows)

    def baseline_examples(self) -> Iterator[ExampleEvidence]:
        for firsts in self._first_cases():
            yield from by_example(_evidence(self._rows_of(self.baseline, firsts)))
        elsewhere = select(_Other.id).where(_Other.evaluation_id == self.run.id, _SAME_EXAMPLE).exists()
        pages = stream_rows(self._select(self.baseline).where(~elsewhere), Case.id)
        yield from by_example(case for rows in pages for case in _evidence(rows))

    def changes(self, check_id: str, *, of_baseline: bool, after: int) -> Iterator[ChangedExample]:
        """In the order of one side's cases."""
        check = next((check for check in self.run.suite_version.checks if check.id == check_id), None)
        if check is None:
            raise not_found("check")
        for firsts in self._first_cases(self.baseline if of_baseline else self.run, after):
            old, new = (_by_key(self._rows_of(side, firsts)) for side in (self.baseline, self.run))
            for _, kind, key in firsts:
                (before, old_ids), (now, new_ids) = (side.get((kind, key), (None, [])) for side in (old, new))
                if change := change_of(check, before, now):
                    yield ChangedExample(kind, key, change, old_ids, new_ids)

    def _first_cases(self, side: Evaluation | None = None, after: int = 0) -> Iterator[_Rows]:
        firsts = select(Case.id, Case.kind, Case.key).filter_by(evaluation_id=(side or self.run).id, repeat=1)
        examples = max(1, 1_000 // max(self.baseline.repeats, self.run.repeats))
        return stream_rows(firsts.where(Case.id > after), Case.id, page_rows=examples)

    def _select(self, side: Evaluation) -> Select[*tuple[Any, ...]]:
        query: Select[*tuple[Any, ...]] = select(Case.id, Case.kind, Case.key, Case.repeat, Case.bodies_digest)
        query = query.where(Case.evaluation_id == side.id)
        if not self.reads_content:
            return query
        pinned = and_(Example.version_id == side.suite_version.dataset_version_id, Example.position == Case.position)
        content = (Example.input_json, Example.expected_json, Example.checks_json)
        return query.add_columns(*content).outerjoin_from(Case, Example, pinned)

    def _rows_of(self, side: Evaluation, firsts: _Rows) -> _Rows:
        """One side's cases of these examples, in their order."""
        place = {(kind, key): index for index, (_, kind, key) in enumerate(firsts)}
        kinds, keys = ({example[part] for example in place} for part in (0, 1))
        rows = fetch_rows(self._select(side).where(Case.kind.in_(kinds), Case.key.in_(keys)))
        return sorted((row for row in rows if row[1:3] in place), key=lambda row: (place[row[1], row[2]], row[3]))


_SAME_EXAMPLE: ColumnElement[bool] = and_(_Other.kind == Case.kind, _Other.key == Case.key)


def _evidence(rows: _Rows) -> Iterator[CaseEvidence]:
    results = load_results([row[0] for row in rows])
    for case_id, kind, key, repeat, bodies_digest, *content in rows:
        digest = content_digest(*content) if content and kind == "example" else ""
        yield CaseEvidence(kind, key, repeat, bodies_digest, results[case_id], digest)


def _by_key(rows: _Rows) -> dict[tuple[str, str], tuple[ExampleEvidence | None, list[int]]]:
    ids = ([row[0] for row in group] for _, group in groupby(rows, key=lambda row: row[1:3]))
    return {example[:2]: (example, own) for example, own in zip(by_example(_evidence(rows)), ids, strict=True)}


def fingerprints_of(evaluation: Evaluation) -> dict[str, str]:
    """Those of a finished evaluation's checks, with the scorer versions that it ran on."""
    return fingerprints(evaluation.suite_version.checks, report_of(evaluation).body["scorers"])


def describe_baseline(baseline: Evaluation) -> JsonObject:
    """What a signed report says of its baseline."""
    report = report_of(baseline)
    copied = ("evaluation_id", "mode", "execution_mode", "subject_digest", "suite", "dataset", "repeats", "verdict")
    own = {"label": baseline.label, "report_digest": report.digest, "checks": fingerprints_of(baseline)}
    return {name: report.body[name] for name in copied} | own


def _comparable(baseline: Evaluation, run: Evaluation) -> Sides:
    if baseline.suite_id != run.suite_id:
        raise invalid_field("baseline", f"Evaluation {baseline.id} is of another suite.", "BASELINE_NOT_COMPARABLE")
    for side in (baseline, run):
        report_of(side)
    return Sides(baseline, run)


def compare_evaluations(baseline: Evaluation, run: Evaluation) -> list[JsonObject]:
    """A comparison for each check of `run`. Where its report has them, they are not worked out again."""
    sides, body = _comparable(baseline, run), report_of(run).body
    if body.get("baseline") and run.baseline_id == baseline.id:
        return [check["comparison"] for check in body["checks"]]
    before, after = fingerprints_of(baseline), fingerprints_of(run)
    comparisons = [CheckComparison(check, before, after) for check in run.suite_version.checks]
    for pair in paired(sides.baseline_examples(), by_example(sides.run_cases())):
        for comparison in comparisons:
            comparison.add(*pair)
    return [comparison.summary() for comparison in comparisons]


def compare_variants(baseline: Evaluation, variants: dict[str, Evaluation]) -> list[JsonObject]:
    """Each named variant against the baseline, with Holm's adjustment for their number."""
    each = [{"variant": name} | one for name, run in variants.items() for one in compare_evaluations(baseline, run)]
    return adjust_for_variants(each)


def page_changes(
    baseline: Evaluation,
    run: Evaluation,
    check_id: str,
    change: str | None = None,
    *,
    after: int | None = None,
    limit: int = 50,
) -> Page[ChangedExample]:
    """The examples with one of CHANGES. With none, all that `run` has, and so not the removed ones."""
    removed = change == "removed"
    found = _comparable(baseline, run).changes(check_id, of_baseline=removed, after=after or 0)
    wanted = (one for one in found if (one.change == change if change else one.change != "removed"))
    items = list(islice(wanted, limit + 1))
    if len(items) <= limit:
        return Page(items, None)
    last = items[limit - 1]
    return Page(items[:limit], (last.baseline_case_ids if removed else last.case_ids)[0])
