"""Refusing a required check that could never fail or never pass: it would only look like a safeguard."""

from collections import Counter
from collections.abc import Sequence

from sqlalchemy import func, select

from evalbook.datasets.models import DatasetVersion, Example
from evalbook.platform.database import db
from evalbook.rules.refusal import invalid_field
from evalbook.rules.values import decode
from evalbook.scorers.base import Sample
from evalbook.scorers.checks import Check
from evalbook.stats.proportions import fewest_straight_passes, wilson

Problem = tuple[str, str]


def require_decidable(checks: Sequence[Check], dataset: DatasetVersion | None) -> None:
    sizes = count_examples(checks, dataset) if dataset else {}
    for index, check in enumerate(checks):
        examples = 1 if check.scope == "subject" else sizes.get(check.id)
        if check.required and (problem := _never_fails(check, examples) or _never_passes(check, examples)):
            raise invalid_field(f"checks.{index}.{problem[0]}", problem[1], "CHECK_CANNOT_DECIDE")


def count_examples(checks: Sequence[Check], dataset: DatasetVersion) -> dict[str, int]:
    """How many of the dataset's examples each check applies to."""
    selective = [check for check in checks if check.where or not check.rule]
    counts: Counter[str] = Counter()
    if selective:
        kinds = (Example.metadata_json, Example.checks_json)
        query = select(*kinds, func.count()).filter_by(version_id=dataset.id).group_by(*kinds)
        for metadata, own_checks, examples in db.session.execute(query.execution_options(yield_per=1_000)):
            sample = Sample(metadata=decode(metadata), checks=decode(own_checks))
            counts.update({check.id: examples for check in selective if check.applies_to(sample)})
    return {check.id: counts[check.id] if check in selective else dataset.example_count for check in checks}


def _never_fails(check: Check, examples: int | None) -> Problem | None:
    if check.margin is not None and check.margin >= 1 and (not check.direction or check.worst_score is not None):
        return "no_worse_than.margin", "Nothing can be worse by this much. Write 2 points as 0.02."
    rate_alone = check.margin is None and not check.min_repeats_passed
    if rate_alone and check.min_pass_rate == 0:
        return "min_pass_rate", "At 0 this check could never fail. Raise it, or make the check not required."
    rule = check.rule
    compares_scores = check.margin is not None and check.direction
    if rule and rule.scorer.always_passes() and (rule.negate or not (rule.output or compares_scores)):
        outcome = "pass" if rule.negate else "fail"
        return "config", f"These settings match every output, so this check could never {outcome}."
    needed = check.min_pass_rate or 0
    if rate_alone and check.confidence and examples and wilson(0, examples, check.confidence)[1] >= needed:
        return "confidence", f"With only {examples:,} examples this check could never fail. Add examples."
    return None


def _never_passes(check: Check, examples: int | None) -> Problem | None:
    if examples == 0:
        field = "where" if check.where else "per_example"
        return field, "No example in the dataset is selected, so this check could never pass."
    if check.min_assurance == "platform_verified" and check.runs_in != "runner":
        return "min_assurance", "This scorer never reaches platform_verified, so the check could never pass."
    if not check.confidence or not check.min_pass_rate:
        return None
    if check.min_pass_rate == 1:
        return "confidence", "No number of examples can prove 100%. Set min_pass_rate below 1."
    needed = fewest_straight_passes(check.min_pass_rate, check.confidence)
    if examples and examples < needed:
        return (
            "confidence",
            f"Showing this rate takes at least {needed:,} examples, and there are {examples:,}.",
        )
    return None
