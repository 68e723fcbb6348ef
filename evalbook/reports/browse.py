"""A report's cases, failures first, filtered and searched at a bounded cost for each page."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Select, null, select

from evalbook.datasets.models import Example
from evalbook.evaluations.models import OUTCOMES, Case, CaseResult, Evaluation, Output
from evalbook.evaluations.read import ACCEPTED_OUTPUT, LoadedCase, load_cases
from evalbook.platform.bulk import stream_rows
from evalbook.platform.database import db
from evalbook.platform.paging import Page
from evalbook.reports.breakdown import group_key, label_reader, same_example
from evalbook.rules.evidence import UNDECIDED
from evalbook.rules.refusal import invalid_field, not_found, suggest
from evalbook.rules.values import as_text, decode, encode

PAGE_CASES = 50
# What one request may look through before it hands back what it has.
MOST_SCANNED_CASES, MOST_SCANNED_CHARACTERS = 10_000, 8_000_000
_SCAN_ROWS = 500
_SEARCHED = (Example.input_json, Example.expected_json, Example.metadata_json, Output.output_json)


@dataclass(frozen=True)
class CaseFilter:
    """With a `field` and no `value`, the cases that have nothing in that metadata field."""

    outcome: str | None = None
    check: str | None = None
    status: str | None = None
    field: str | None = None
    value: str = ""
    q: str | None = None

    @property
    def needs_scan(self) -> bool:
        return bool(self.check or self.status or self.field or self.q)


@dataclass(frozen=True)
class CasePage(Page[LoadedCase]):
    # The scan stopped at its bound, so `next` may or may not lead to more matches.
    cut_short: bool = False


def count_outcomes(evaluation: Evaluation) -> dict[str, int]:
    counts = (evaluation.failed, evaluation.undecided, evaluation.passed)
    return dict(zip(OUTCOMES, (*counts, evaluation.done - sum(counts)), strict=True))


def get_case(evaluation: Evaluation, case_id: int) -> LoadedCase:
    _state_of(evaluation, case_id)
    return load_cases(evaluation, [case_id])[0]


def browse_cases(evaluation: Evaluation, wanted: CaseFilter, after: int | None = None) -> CasePage:
    found: list[int] = []
    characters = 0
    for scanned, (case_id, matches, size) in enumerate(_scan(evaluation, wanted, after), 1):
        if matches and len(found) == PAGE_CASES:
            return CasePage(load_cases(evaluation, found), found[-1])
        if matches:
            found.append(case_id)
        characters += size
        if scanned >= MOST_SCANNED_CASES or characters >= MOST_SCANNED_CHARACTERS:
            return CasePage(load_cases(evaluation, found), case_id, cut_short=True)
    return CasePage(load_cases(evaluation, found), None)


def _state_of(evaluation: Evaluation, case_id: int) -> str:
    state = db.session.scalar(select(Case.state).filter_by(id=case_id, evaluation_id=evaluation.id))
    if state is None:
        raise not_found("case")
    return state


def _scan(evaluation: Evaluation, wanted: CaseFilter, after: int | None) -> Iterator[tuple[int, bool, int]]:
    """Each case's id in the order shown, whether it matches, and the characters read for it."""
    query = _select_scanned(evaluation, wanted)
    labels_of = label_reader(evaluation, wanted.field) if wanted.field else None
    holds_text = _searcher(wanted.q) if wanted.q else None
    subject_json = encode(evaluation.subject)
    first = _state_of(evaluation, after) if after else OUTCOMES[0]
    page_rows = _SCAN_ROWS if wanted.needs_scan else PAGE_CASES + 1
    for outcome in OUTCOMES[OUTCOMES.index(first) :]:
        if not _may_hold_matches(outcome, wanted):
            continue
        part = query.where(Case.state == outcome)
        if after and outcome == first:
            part = part.where(Case.id > after)
        for rows in stream_rows(part, Case.id, page_rows=page_rows):
            for case_id, matches, metadata, kind, key, *texts in rows:
                if matches and labels_of:
                    matches = group_key(wanted.value) in labels_of(metadata)
                if matches and holds_text:
                    matches = holds_text(key, [subject_json] if kind == "subject" else texts)
                yield case_id, bool(matches), len(metadata or "") + sum(map(len, filter(None, texts)))


def _may_hold_matches(outcome: str, wanted: CaseFilter) -> bool:
    if wanted.outcome not in (None, outcome):
        return False
    # A case's outcome is that of its worst result.
    best = "undecided" if wanted.status in UNDECIDED else wanted.status
    return best is None or OUTCOMES.index(outcome) <= OUTCOMES.index(best)


def _select_scanned(evaluation: Evaluation, wanted: CaseFilter) -> Select[*tuple[Any, ...]]:
    # The filters are columns, not conditions, so that LIMIT bounds the rows that are looked at.
    metadata: Any = Example.metadata_json if wanted.field else null()
    query = select(
        Case.id, _has_result(evaluation, wanted), metadata, Case.kind, Case.key, *(_SEARCHED if wanted.q else ())
    )
    query = query.select_from(Case).where(Case.evaluation_id == evaluation.id)
    if wanted.field or wanted.q:
        query = query.outerjoin(Example, same_example(evaluation))
    return query.outerjoin(Output, ACCEPTED_OUTPUT) if wanted.q else query


def _has_result(evaluation: Evaluation, wanted: CaseFilter) -> ColumnElement[bool]:
    if not (wanted.check or wanted.status):
        return Case.id.is_not(None)
    results = select(CaseResult.case_id).where(CaseResult.case_id == Case.id)
    if wanted.check:
        known = [check.id for check in evaluation.suite_version.checks]
        if wanted.check not in known:
            raise invalid_field("check", f"This report has no such check. {suggest(wanted.check, known)}")
        results = results.where(CaseResult.check_id == wanted.check)
    if wanted.status:
        results = results.where(CaseResult.status.in_(UNDECIDED if wanted.status == "undecided" else [wanted.status]))
    return results.exists()


def _searcher(text: str) -> Callable[[str, list[str | None]], bool]:
    """Searches here, because neither database folds case beyond ASCII alike or knows JSON's escapes."""
    needle = text.casefold()
    escaped = encode(needle)[1:-1]

    def holds(key: str, values: list[str | None]) -> bool:
        for stored in filter(None, values):
            folded = stored.casefold()
            # Only a likely value is worth decoding.
            if escaped in folded or (escaped != needle and needle in folded):
                value = decode(stored)
                shown = "" if value is None else as_text(value).casefold()
                if needle in shown or (not isinstance(value, str) and escaped in shown):
                    return True
        return needle in key.casefold()

    return holds
