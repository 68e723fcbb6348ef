"""Variants' comparisons with their baseline, and how they are said."""

from collections.abc import Sequence
from functools import lru_cache

from evalbook.evaluations.models import Evaluation
from evalbook.experiments.figures import figures_of
from evalbook.platform.database import db
from evalbook.reports.comparison import compare_variants
from evalbook.reports.read import report_of
from evalbook.rules.comparisons import adjust_for_variants, comparison_sentence
from evalbook.rules.refusal import invalid_field
from evalbook.rules.values import JsonObject
from evalbook.stats.paired import tango

# The method of a comparison that a pairwise judge made.
BY_PREFERENCE = "sign_test"


def compare_with_baseline(baseline: Evaluation, variants: dict[str, Evaluation]) -> list[JsonObject]:
    checks = {name: {check["id"]: check for check in report_of(run).body["checks"]} for name, run in variants.items()}
    comparisons = compare_variants(baseline, variants)
    for comparison in comparisons:
        run, check = variants[comparison["variant"]], checks[comparison["variant"]][comparison["check"]]
        if "pairwise" in check["metrics"] and run.baseline_id == baseline.id:
            comparison |= _by_preference(check, comparison["confidence"])
        elif "pairwise" in check["metrics"] and run.baseline_id != baseline.baseline_id:
            # Wins against different rivals do not measure the same thing.
            comparison["check_changed"] = True
    return adjust_for_variants(comparisons)


def _by_preference(check: JsonObject, confidence: float) -> JsonObject:
    """A pairwise judge has compared the two already, and the baseline has no result of its own to pair with."""
    judged = check["metrics"]["pairwise"]
    wins, losses = judged["wins"], judged["losses"]
    pairs = wins + losses + judged["ties"]
    return {
        "method": BY_PREFERENCE,
        "measure": "pass_rate",
        "lower_is_better": False,
        "pairs": pairs,
        "fixed": wins,
        "broken": losses,
        "undecided": check["examples"] - pairs,
        "unpaired": dict.fromkeys(("added", "removed", "edited"), 0),
        "baseline_mean": None,
        "difference": (wins - losses) / pairs,
        "interval": list(tango(wins, losses, pairs, confidence)),
        "p_value": judged["p_value"],
        "detectable_difference": None,
        "consistent": judged["consistent"],
    }


def sentence_of(comparison: JsonObject) -> str:
    name = comparison["variant"]
    if comparison["method"] != BY_PREFERENCE:
        return comparison_sentence(comparison, name)
    wins, losses = comparison["fixed"], comparison["broken"]
    finding = comparison_sentence(comparison, "").partition(": ")[2]
    return f"{name} wins {wins:,}, loses {losses:,} and ties {comparison['pairs'] - wins - losses:,}: {finding}"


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
