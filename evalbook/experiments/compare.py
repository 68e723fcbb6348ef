"""Variants' comparisons with their baseline, and how they are said."""

from collections.abc import Sequence
from typing import NamedTuple

from evalbook.evaluations.models import Evaluation
from evalbook.experiments.figures import figures_of
from evalbook.platform.database import db
from evalbook.reports.comparison import compare_variants, require_comparable
from evalbook.reports.counts import answer_or_ask, keep_answer, kept_answer
from evalbook.reports.read import report_of
from evalbook.reports.sides import are_few
from evalbook.rules.comparisons import BY_PREFERENCE, adjust_for_variants, comparison_sentence
from evalbook.rules.refusal import invalid_field
from evalbook.rules.values import Json, JsonObject


class Compared(NamedTuple):
    comparisons: list[JsonObject]
    # The baseline's, then the run's.
    figures: list[JsonObject]


def compare_with_baseline(baseline: Evaluation, variants: dict[str, Evaluation]) -> list[JsonObject]:
    checks = {name: {check["id"]: check for check in report_of(run).body["checks"]} for name, run in variants.items()}
    comparisons = compare_variants(baseline, variants)
    for comparison in comparisons:
        run, check = variants[comparison["variant"]], checks[comparison["variant"]][comparison["check"]]
        if "pairwise" not in check["metrics"]:
            continue
        if comparison["method"] == BY_PREFERENCE:
            comparison["consistent"] = check["metrics"]["pairwise"]["consistent"]
        elif run.baseline_id != baseline.baseline_id:
            # Wins against different rivals do not measure the same thing.
            comparison["check_changed"] = True
    return adjust_for_variants(comparisons)


def sentence_of(comparison: JsonObject) -> str:
    return comparison_sentence(comparison, comparison["variant"])


def leading_check(comparisons: Sequence[JsonObject], required: set[str]) -> str:
    """The check to open with: required before advisory, and bad news before good."""
    news = ("worse", "better", "no_clear_difference")
    first = min(comparisons, key=lambda one: (one["check"] not in required, news.index(one["conclusion"])))
    return str(first["check"])


def title_of(evaluation: Evaluation) -> str:
    return f"#{evaluation.id} {evaluation.label or ''}".strip()


def compare_two(baseline: Evaluation, run: Evaluation) -> Compared:
    """Any two finished evaluations of a suite, however long that takes."""
    question = _question(baseline, run)
    if (compared := kept_answer(run, question)) is None:
        compared = count_comparison(run, baseline.id)
        if not are_few(baseline, run):
            keep_answer(run, question, compared)
    return Compared(*compared)


def compare_two_or_ask(baseline: Evaluation, run: Evaluation) -> Compared | None:
    """None while a job compares them."""
    if are_few(baseline, run):
        return compare_two(baseline, run)
    compared = answer_or_ask(run, _question(baseline, run))
    return Compared(*compared) if compared else None


def count_comparison(run: Evaluation, baseline_id: int) -> Json:
    baseline = db.session.get_one(Evaluation, baseline_id)
    return [compare_with_baseline(baseline, {title_of(run): run}), [figures_of(baseline), figures_of(run)]]


def _question(baseline: Evaluation, run: Evaluation) -> list[Json]:
    if baseline.id == run.id:
        raise invalid_field("baseline", "Choose another evaluation than this one.", "BASELINE_NOT_COMPARABLE")
    require_comparable(baseline, run)
    return ["comparison", baseline.id]
