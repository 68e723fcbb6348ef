"""Variants' comparisons with their baseline, and how they are said."""

from collections.abc import Sequence
from functools import lru_cache

from evalbook.evaluations.models import Evaluation
from evalbook.experiments.figures import figures_of
from evalbook.platform.database import db
from evalbook.reports.comparison import compare_variants
from evalbook.reports.read import report_of
from evalbook.rules.comparisons import BY_PREFERENCE, adjust_for_variants, comparison_sentence
from evalbook.rules.refusal import invalid_field
from evalbook.rules.values import JsonObject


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


def compare_two(baseline: Evaluation, run: Evaluation) -> tuple[list[JsonObject], list[JsonObject]]:
    """Any two finished evaluations of a suite: the comparisons, and the figures of each."""
    if baseline.id == run.id:
        raise invalid_field("baseline", "Choose another evaluation than this one.", "BASELINE_NOT_COMPARABLE")
    return _compare_two(baseline.id, run.id, report_of(baseline).digest, report_of(run).digest)


@lru_cache(maxsize=32)
def _compare_two(baseline_id: int, run_id: int, *_digests: str) -> tuple[list[JsonObject], list[JsonObject]]:
    """Results never change, so paging through the examples need not read them all again."""
    baseline, run = (db.session.get_one(Evaluation, side) for side in (baseline_id, run_id))
    return compare_with_baseline(baseline, {title_of(run): run}), [figures_of(baseline), figures_of(run)]
