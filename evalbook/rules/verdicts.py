"""From counts of results to a check's status, and from statuses to the verdict."""

from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from math import floor

from evalbook.rules.comparisons import describe_margin, describe_size
from evalbook.rules.evidence import UNDECIDED
from evalbook.rules.values import JsonObject
from evalbook.stats.proportions import wilson

_UNDECIDED_WORDS = {
    "error": ("error", "errors"),
    "stale": ("stale", "stale"),
    "missing": ("missing", "missing"),
    "unsupported": ("unsupported", "unsupported"),
}


def count_undecided(counts: Mapping[str, int]) -> int:
    return sum(counts[status] for status in UNDECIDED)


def check_status(
    counts: Mapping[str, int], examples: int, min_pass_rate: float | None, confidence: float | None
) -> str:
    """Undecided results stay in the denominator: they can stop a pass, but never cause a fail."""
    total, undecided = sum(counts.values()), count_undecided(counts)
    if total == 0:
        return "missing"
    # The decimal that the user wrote, so that 7 of 20 meets 0.35 exactly.
    needed = Fraction(str(min_pass_rate or 0))
    best = Fraction(counts["pass"] + undecided, total)
    if best < needed and (confidence is None or wilson(float(best), examples, confidence)[1] < needed):
        return "fail"
    if undecided:
        return next(status for status in UNDECIDED if counts[status])
    if confidence is not None and wilson(counts["pass"] / total, examples, confidence)[0] < needed:
        return "inconclusive"
    return "pass"


def worst_status(statuses: Iterable[str]) -> str:
    """The status of a check, from those of its rules."""
    return min(statuses, key=("fail", *UNDECIDED, "inconclusive", "pass").index)


def verdict_of(checks: Sequence[JsonObject], ending: str) -> str:
    statuses = {check["status"] for check in checks if check["required"]}
    if "fail" in statuses:
        return "fail"
    if "error" in statuses:
        return "error"
    return "pass" if statuses == {"pass"} and ending == "completed" else "inconclusive"


def is_evidence_complete(checks: Sequence[JsonObject]) -> bool:
    required = [check["counts"] for check in checks if check["required"]]
    return all(sum(counts.values()) and not count_undecided(counts) for counts in required)


def percent(rate: float) -> str:
    """A rate to one decimal, where only all is 100% and only none is 0%."""
    if 0 < rate < 0.0005:
        return "<0.1%"
    tenths = floor(rate * 1000) if rate > 0.999 else round(rate * 1000)
    return f"{tenths / 10:g}%"


def describe_counts(counts: Mapping[str, int]) -> str:
    """Such as "passed 458 of 1,319", or "had 5 passed, 5 errors of 10" where some are undecided."""
    total = sum(counts.values())
    if not count_undecided(counts):
        return f"passed {counts['pass']:,} of {total:,}"
    parts = [f"{counts['pass']:,} passed"] + ([f"{counts['fail']:,} failed"] if counts["fail"] else [])
    parts += [f"{counts[s]:,} {_UNDECIDED_WORDS[s][counts[s] != 1]}" for s in UNDECIDED if counts[s]]
    return f"had {', '.join(parts)} of {total:,}"


def describe_need(min_pass_rate: float, confidence: float | None) -> str:
    sure = f" with {confidence * 100:g}% confidence" if confidence else ""
    return f"it needs {min_pass_rate * 100:g}%{sure}"


def verdict_sentence(body: JsonObject) -> str:
    """A report's answer in one sentence. Check ids stand between backticks."""
    verdict, ending = body["verdict"], body["ending"]
    opening = {"pass": "Pass", "fail": "Fail"}.get(verdict, "Cannot tell")
    required = [check for check in body["checks"] if check["required"]]
    blocking = [check for check in required if check["status"] != "pass"]
    if verdict == "inconclusive" and ending != "completed":
        return f"{opening}: {body['ending_reason']}"
    if not required:
        return f"{opening}: the suite has no required check."
    if blocking:
        first = next((check for check in blocking if check["status"] == verdict), blocking[0])
        others = len(blocking) - 1
        rest = f" {others} more required check{'s' * (others > 1)} did not pass." if others else ""
        return f"{opening}: {first['reason']}{rest}"
    if len(required) > 1:
        return f"{opening}: all {len(required)} required checks passed.{_unlimited_loss(required)}"
    (check,) = required
    parts = [describe_counts(check["counts"])]
    if check["min_pass_rate"]:
        parts.append(describe_need(check["min_pass_rate"], check["confidence"]))
    if check.get("min_repeats_passed"):
        parts.append(f"every example passed at least {check['min_repeats_passed']:,} of its repeats")
    if check.get("no_worse_than"):
        parts.append(f"it {describe_margin(check['comparison'])}")
    return f"{opening}: `{check['id']}` {'; '.join(parts)}.{_unlimited_loss(required)}"


def _unlimited_loss(required: Sequence[JsonObject]) -> str:
    """Or a pass would be read as "no worse than the baseline", which nothing asked."""
    for check in required:
        comparison = check.get("comparison")
        if comparison and comparison["conclusion"] == "worse" and not check.get("no_worse_than"):
            loss = describe_size(comparison)
            return f" But `{check['id']}` lost {loss} to the baseline. Give it no_worse_than to make that a fail."
    return ""
