"""Reading an evaluation and its baseline side by side, in flat memory."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from itertools import groupby, islice
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Row, Select, and_, func, select
from sqlalchemy.orm import aliased

from evalbook.datasets.models import Example
from evalbook.evaluations.baseline_models import BundledBaseline, BundledExample
from evalbook.evaluations.models import Case, Evaluation
from evalbook.evaluations.read import load_results
from evalbook.platform.bulk import fetch_rows, stream_rows
from evalbook.platform.database import db
from evalbook.reports.change_map import ChangeMap, marked_ids
from evalbook.reports.counts import keep_answer, kept_answer
from evalbook.reports.read import report_of
from evalbook.rules.evidence import CaseEvidence
from evalbook.rules.refusal import not_found
from evalbook.rules.values import Json, JsonObject
from evalbook.scorers.builtin.judge import compares_with_baseline
from evalbook.scorers.checks import fingerprints
from evalbook.scorers.pairing import (
    ExampleEvidence,
    by_example,
    change_of,
    content_digest,
    preference_of,
    read_baseline_line,
)

_Rows = Sequence[Row[*tuple[Any, ...]]]
_Other = aliased(Case)
# What a page can pair before it answers.
FEW_CASES = 2_000
_MARKED_AT_ONCE = 64


class ChangedExample(NamedTuple):
    """`change` is one of CHANGES. The ids are those of each side's cases, by repeat, for `load_cases`."""

    kind: str
    key: str
    change: str
    baseline_case_ids: list[int]
    case_ids: list[int]


_Found = dict[tuple[str, str], tuple[ExampleEvidence | None, list[int]]]


class RunSide(ABC):
    """Reads an evaluation and its baseline in the order that pairing needs."""

    baseline: Evaluation | None = None

    def __init__(self, run: Evaluation, baseline_dataset_digest: str | None, baseline_repeats: int) -> None:
        self.run, self._most_repeats = run, max(baseline_repeats, run.repeats)
        dataset = run.suite_version.dataset_version
        # Within one dataset an id has one content, so the examples need not be read.
        self.reads_content = (dataset and dataset.digest) != baseline_dataset_digest
        self._map: ChangeMap | None = None

    @abstractmethod
    def describe_baseline(self) -> JsonObject:
        """What a signed report says of it."""

    @abstractmethod
    def _shared(self, firsts: _Rows) -> _Found:
        """The baseline's side of these examples, in their order."""

    @abstractmethod
    def _removed(self) -> Iterator[tuple[ExampleEvidence, list[int]]]:
        """The examples that only the baseline has, with the ids of its cases."""

    def run_cases(self) -> Iterator[CaseEvidence]:
        for rows in stream_rows(self._select(self.run), Case.id):
            yield from _evidence(rows)

    def baseline_examples(self, *, mapping: bool = False) -> Iterator[ExampleEvidence]:
        """With `mapping`, a large run's changes are noted on the way, for `keep_changes`."""
        noted = None
        if mapping and not are_few(self.run, self.baseline):
            noted = ChangeMap(self.run.suite_version.checks, _first_id(self.run), _first_id(self.baseline))
        for firsts in self._first_cases(self.run):
            old = self._shared(firsts)
            if noted:
                for name, new in _by_key(self._rows_of(self.run, firsts)).items():
                    noted.note(*old.get(name, (None, [])), *new)
            yield from (example for example, _ in old.values() if example)
        for example, case_ids in self._removed():
            if noted:
                noted.note(example, case_ids, None, [])
            yield example
        self._map = noted

    def keep_changes(self) -> None:
        if self._map:
            keep_answer(self.run, self._question, self._map.packed())

    @property
    def _question(self) -> list[Json]:
        return ["changes", self.baseline and self.baseline.id]

    def changes(
        self, check_id: str, change: str | None, after: int, *, judged: bool = False
    ) -> Iterator[ChangedExample]:
        """Those with one of CHANGES, or all that the run has.

        If the run was `judged` against this baseline, a pairwise judge decides.
        """
        check = next((check for check in self.run.suite_version.checks if check.id == check_id), None)
        if check is None:
            raise not_found("check")
        judged = judged and compares_with_baseline(check)
        if not judged and (packed := kept_answer(self.run, self._question)):
            pages = self._cases_at(marked_ids(packed, check_id, change, after))
        else:
            pages = self._first_cases(self.baseline if self.baseline and change == "removed" else self.run, after)
        for firsts in pages:
            old, new = self._shared(firsts), _by_key(self._rows_of(self.run, firsts))
            for _, kind, key in firsts:
                (before, old_ids), (now, new_ids) = (found.get((kind, key), (None, [])) for found in (old, new))
                preferences = now and judged and now.results.get(check.id)
                found = preference_of(check, preferences) if preferences else change_of(check, before, now)
                if found and (found == change if change else found != "removed"):
                    yield ChangedExample(kind, key, found, old_ids, new_ids)

    def _cases_at(self, case_ids: Iterator[int]) -> Iterator[_Rows]:
        while some := list(islice(case_ids, _MARKED_AT_ONCE)):
            yield fetch_rows(select(Case.id, Case.kind, Case.key).where(Case.id.in_(some)).order_by(Case.id))

    def _first_cases(self, side: Evaluation, after: int = 0) -> Iterator[_Rows]:
        firsts = select(Case.id, Case.kind, Case.key).filter_by(evaluation_id=side.id, repeat=1)
        return stream_rows(firsts.where(Case.id > after), Case.id, page_rows=max(1, 1_000 // self._most_repeats))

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


class Sides(RunSide):
    """Two evaluations of this database."""

    baseline: Evaluation

    def __init__(self, baseline: Evaluation, run: Evaluation) -> None:
        dataset = baseline.suite_version.dataset_version
        super().__init__(run, dataset.digest if dataset else None, baseline.repeats)
        self.baseline = baseline

    def describe_baseline(self) -> JsonObject:
        return describe_baseline(self.baseline)

    def _shared(self, firsts: _Rows) -> _Found:
        return _by_key(self._rows_of(self.baseline, firsts))

    def _removed(self) -> Iterator[tuple[ExampleEvidence, list[int]]]:
        pages = stream_rows(self._select(self.baseline).where(~_has_example(self.run, Case)), Case.id)
        return _with_ids(case for rows in pages for case in zip(rows, _evidence(rows), strict=True))


class _BundledSides(RunSide):
    """The baseline came as a bundle, so it has no cases here."""

    def __init__(self, baseline: BundledBaseline, run: Evaluation) -> None:
        self._description: JsonObject = baseline.description
        dataset = self._description["dataset"]
        super().__init__(run, dataset and dataset["digest"], self._description["repeats"])
        self._lines = select(BundledExample.position, BundledExample.line).filter_by(baseline_id=baseline.id)

    def describe_baseline(self) -> JsonObject:
        return self._description

    def _shared(self, firsts: _Rows) -> _Found:
        rows = fetch_rows(self._lines.where(BundledExample.key.in_({key for *_, key in firsts})))
        found = {example[:2]: example for example in self._examples(rows)}
        return {(kind, key): (found.get((kind, key)), []) for _, kind, key in firsts}

    def _removed(self) -> Iterator[tuple[ExampleEvidence, list[int]]]:
        for rows in stream_rows(self._lines.where(~_has_example(self.run, BundledExample)), BundledExample.position):
            yield from ((example, []) for example in self._examples(rows))

    def _examples(self, rows: _Rows) -> Iterator[ExampleEvidence]:
        examples = (read_baseline_line(line) for _, line in rows)
        return examples if self.reads_content else (example._replace(content="") for example in examples)


def own_sides(run: Evaluation) -> RunSide | None:
    """With the baseline that it was admitted with. After an early ending, that may still be running."""
    if bundled_id := run.settings.get("bundled_baseline_id"):
        return _BundledSides(db.session.get_one(BundledBaseline, bundled_id), run)
    return Sides(run.baseline, run) if run.baseline and run.baseline.is_finished else None


def are_few(*sides: Evaluation | None) -> bool:
    return all(side.total <= FEW_CASES for side in sides if side)


def _first_id(side: Evaluation | None) -> int:
    return (side and db.session.scalar(select(func.min(Case.id)).filter_by(evaluation_id=side.id))) or 0


def _has_example(run: Evaluation, of: type[Case | BundledExample]) -> ColumnElement[bool]:
    return (
        select(_Other.id).where(_Other.evaluation_id == run.id, _Other.kind == of.kind, _Other.key == of.key).exists()
    )


def _evidence(rows: _Rows) -> Iterator[CaseEvidence]:
    results = load_results([row[0] for row in rows])
    for case_id, kind, key, repeat, bodies_digest, *content in rows:
        digest = content_digest(*content) if content and kind == "example" else ""
        yield CaseEvidence(kind, key, repeat, bodies_digest, results[case_id], digest)


def _by_key(rows: _Rows) -> _Found:
    ids = ([row[0] for row in group] for _, group in groupby(rows, key=lambda row: row[1:3]))
    return {example[:2]: (example, own) for example, own in zip(by_example(_evidence(rows)), ids, strict=True)}


def _with_ids(cases: Iterator[tuple[Any, CaseEvidence]]) -> Iterator[tuple[ExampleEvidence, list[int]]]:
    """An example's repeats may lie on two pages."""
    for _, group in groupby(cases, key=lambda case: case[1][:2]):
        rows, repeats = zip(*group, strict=True)
        yield next(by_example(repeats)), [row[0] for row in rows]


def fingerprints_of(evaluation: Evaluation) -> dict[str, str]:
    """Those of a finished evaluation's checks, with the scorer versions that it ran on."""
    return fingerprints(evaluation.suite_version.checks, report_of(evaluation).body["scorers"])


def describe_baseline(baseline: Evaluation) -> JsonObject:
    """What a signed report says of its baseline."""
    report = report_of(baseline)
    return describe_compared(report.body, report.digest, fingerprints_of(baseline), label=baseline.label)


def describe_compared(body: JsonObject, digest: str, checks: dict[str, str], *, label: str | None) -> JsonObject:
    copied = ("evaluation_id", "mode", "execution_mode", "subject_digest", "suite", "dataset", "repeats", "verdict")
    return {name: body[name] for name in copied} | {"label": label, "report_digest": digest, "checks": checks}
