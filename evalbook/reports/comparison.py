"""Comparing two finished evaluations of a suite, example by example, in flat memory."""

from collections.abc import Iterator
from itertools import islice

from evalbook.evaluations.models import Evaluation
from evalbook.platform.paging import Page
from evalbook.reports.read import report_of
from evalbook.reports.sides import ChangedExample, Sides, fingerprints_of, own_sides
from evalbook.rules.comparisons import adjust_for_variants
from evalbook.rules.refusal import Refusal, invalid_field
from evalbook.rules.values import JsonObject
from evalbook.scorers.comparison import CheckComparison
from evalbook.scorers.pairing import by_example, paired


def require_comparable(baseline: Evaluation, run: Evaluation) -> Sides:
    if baseline.suite_id != run.suite_id:
        raise invalid_field("baseline", f"Evaluation {baseline.id} is of another suite.", "BASELINE_NOT_COMPARABLE")
    for side in (baseline, run):
        report_of(side)
    return Sides(baseline, run)


def compare_evaluations(baseline: Evaluation, run: Evaluation) -> list[JsonObject]:
    """A comparison for each check of `run`. Where its report has them, they are not worked out again."""
    sides, body = require_comparable(baseline, run), report_of(run).body
    if body.get("baseline") and run.baseline_id == baseline.id:
        return [check["comparison"] for check in body["checks"]]
    before, after = fingerprints_of(baseline), fingerprints_of(run)
    comparisons = [CheckComparison(check, before, after) for check in run.suite_version.checks]
    for pair in paired(sides.baseline_examples(mapping=True), by_example(sides.run_cases())):
        for comparison in comparisons:
            comparison.add(*pair)
    sides.keep_changes()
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
    return _page(require_comparable(baseline, run).changes(check_id, change, after or 0), change, limit)


def page_own_changes(
    run: Evaluation, check: str, change: str | None, *, after: int | None = None, limit: int = 50
) -> Page[ChangedExample]:
    """The examples of `run` with this change since the baseline of its report."""
    if not (report_of(run).body.get("baseline") and (sides := own_sides(run))):
        raise Refusal("NO_BASELINE", "This evaluation was not compared with a baseline.", status=409)
    return _page(sides.changes(check, change, after or 0, judged=True), change, limit)


def _page(found: Iterator[ChangedExample], change: str | None, limit: int) -> Page[ChangedExample]:
    items = list(islice(found, limit + 1))
    if len(items) <= limit:
        return Page(items, None)
    last = items[limit - 1]
    return Page(items[:limit], (last.baseline_case_ids if change == "removed" else last.case_ids)[0])
