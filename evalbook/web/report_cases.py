"""What the pages show of a case: its one line, and its opened view. Templates call these as globals."""

from contextlib import suppress
from typing import NamedTuple

from flask import Blueprint

from evalbook.evaluations.models import Evaluation
from evalbook.evaluations.read import LoadedCase
from evalbook.reports.difference import Piece, first_difference, line_around, mark_difference, mark_part
from evalbook.rules.evidence import Result
from evalbook.rules.values import Json, as_text
from evalbook.scorers.checks import Check
from evalbook.scorers.selectors import Selector
from evalbook.web.filters import pretty

blueprint = Blueprint("report_cases", __name__)
blueprint.add_app_template_global(mark_part)
# Only for these does the first difference from the expected value decide.
_COMPARING_SCORERS = ("exact", "json_equal", "edit_distance")
_TAIL_CHARACTERS = 20


class Sides(NamedTuple):
    output: list[Piece]
    expected: list[Piece]


class CaseLine(NamedTuple):
    check: Check | None
    result: Result | None
    input: Json
    output: list[Piece]
    # Other results that did not pass.
    others: int


class ResultView(NamedTuple):
    check: Check
    result: Result
    # What the check's selectors picked, if it has any.
    selected: Sides | None


class CaseView(NamedTuple):
    sides: Sides
    # Whether the marks are the difference. Otherwise they are the parts that were scored.
    compared: bool
    results: list[ResultView]


@blueprint.app_template_global()
def case_line(evaluation: Evaluation, case: LoadedCase, check_id: str | None = None) -> CaseLine:
    """With a `check_id`, the line is about that check instead of the one that decided."""
    ranked = _worst_first(evaluation, case)
    check, result = next((pair for pair in ranked if check_id in (None, pair[0].id)), (None, None))
    others = sum(other.status != "pass" for owner, other in ranked if owner is not check)
    output = [] if case.sample.output is None else _deciding_part(case, check)
    return CaseLine(check, result, _gist(case.sample.input), output, others)


@blueprint.app_template_global()
def case_view(evaluation: Evaluation, case: LoadedCase) -> CaseView:
    ranked, sample = _worst_first(evaluation, case), case.sample
    results = [ResultView(check, result, _selected_sides(case, check, result)) for check, result in ranked]
    parts = _parts(case, ranked[0][0]) if ranked else None
    if parts is None and case.state == "fail" and sample.output is not None and sample.expected is not None:
        return CaseView(Sides(*mark_difference(pretty(sample.output), pretty(sample.expected))), True, results)
    wholes = (sample.output, sample.expected)
    marked = (
        _pieces(whole, None if part is whole else part) for whole, part in zip(wholes, parts or wholes, strict=True)
    )
    return CaseView(Sides(*marked), False, results)


def _gist(value: Json) -> Json:
    """Of a chat, the last message: the ones before it are often the same in every case."""
    if isinstance(value, list) and value and isinstance(value[-1], dict) and "role" in value[-1]:
        return value[-1].get("content") or value[-1]
    return "" if value is None else value


def _worst_first(evaluation: Evaluation, case: LoadedCase) -> list[tuple[Check, Result]]:
    pairs = [(check, case.results[check.id]) for check in evaluation.suite_version.checks if check.id in case.results]
    return sorted(pairs, key=lambda pair: ({"fail": 0, "pass": 2}.get(pair[1].status, 1), not pair[0].required))


def _parts(case: LoadedCase, check: Check) -> tuple[Json, Json] | None:
    """The output and expected value as the check's scorer saw them, if it selects."""
    rule = check.rule
    if rule is None or not (rule.output or rule.expected):
        return None
    return _select(rule.output, case.sample.output), _select(rule.expected, case.sample.expected)


def _select(selector: Selector | None, value: Json) -> Json:
    if selector is None or value is None:
        return value
    # Whatever broke a selector when the case was scored is already its result's reason.
    with suppress(Exception):
        return selector.select(value)
    return None


def _selected_sides(case: LoadedCase, check: Check, result: Result) -> Sides | None:
    parts = _parts(case, check)
    if parts is None or case.sample.output is None:
        return None
    if result.status == "fail" and None not in parts:
        return Sides(*mark_difference(*map(pretty, parts)))
    return Sides(*map(_pieces, parts))


def _pieces(value: Json, part: Json = None) -> list[Piece]:
    return [] if value is None else mark_part(pretty(value), None if part is None else as_text(part))


def _deciding_part(case: LoadedCase, check: Check | None) -> list[Piece]:
    text, rule = as_text(case.sample.output), check.rule if check else None
    if rule and rule.output:
        part = _select(rule.output, case.sample.output)
        if part is None:
            return line_around(text, max(0, len(text) - _TAIL_CHARACTERS))
        part = as_text(part)
        start = text.rfind(part)
        return line_around(text, start, len(part)) if start >= 0 else line_around(part, 0, len(part))
    if rule and rule.scorer.name in _COMPARING_SCORERS and case.state == "fail":
        expected = _select(rule.expected, case.sample.expected)
        return line_around(text, first_difference(text, as_text(expected)))
    return line_around(text, 0)
