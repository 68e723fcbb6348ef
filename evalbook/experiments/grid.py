"""A page of examples with every variant's output side by side."""

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from sqlalchemy import and_, select

from evalbook.evaluations.models import Case, CaseResult, Evaluation
from evalbook.evaluations.read import LoadedCase, load_cases
from evalbook.platform.bulk import fetch_rows
from evalbook.platform.paging import Page
from evalbook.reports.comparison import page_changes, page_own_changes
from evalbook.reports.sides import ChangedExample
from evalbook.rules.comparisons import BY_PREFERENCE
from evalbook.rules.values import JsonObject

PAGE_EXAMPLES = 25


class Cell(NamedTuple):
    """One evaluation's answer to an example. `case` is its first repeat that did not pass, or else its first."""

    case: LoadedCase
    passed: int
    repeats: int


class GridRow(NamedTuple):
    key: str
    change: str
    # By evaluation id. One that lacks the example has none.
    cells: dict[int, Cell]


def page_grid(
    shown: Sequence[Evaluation], run: Evaluation, comparison: JsonObject, change: str | None, after: int | None
) -> Page[GridRow]:
    """The examples with this change between the first of `shown` and `run`."""
    check_id = comparison["check"]
    if comparison["method"] == BY_PREFERENCE:
        page = page_own_changes(run, check_id, change, after=after, limit=PAGE_EXAMPLES)
    else:
        page = page_changes(shown[0], run, check_id, change, after=after, limit=PAGE_EXAMPLES)
    cells = {side.id: _cells(side, check_id, page.items) for side in shown}
    rows = [
        GridRow(one.key, one.change, {side: own[one[:2]] for side, own in cells.items() if one[:2] in own})
        for one in page.items
    ]
    return Page(rows, page.next)


def _cells(side: Evaluation, check_id: str, examples: Sequence[ChangedExample]) -> dict[tuple[str, str], Cell]:
    kinds, keys = {one.kind for one in examples}, {one.key for one in examples}
    rows = fetch_rows(
        select(Case.kind, Case.key, Case.id, CaseResult.status)
        .outerjoin(CaseResult, and_(CaseResult.case_id == Case.id, CaseResult.check_id == check_id))
        .where(Case.evaluation_id == side.id, Case.kind.in_(kinds), Case.key.in_(keys))
    )
    counts = {}
    for _, group in groupby(sorted(rows), key=lambda row: row[:2]):
        repeats = list(group)
        telling = min(repeats, key=lambda row: row.status == "pass")
        counts[telling.id] = (sum(row.status == "pass" for row in repeats), len(repeats))
    return {(case.kind, case.key): Cell(case, *counts[case.id]) for case in load_cases(side, list(counts))}
