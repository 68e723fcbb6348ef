"""What a comparison with a baseline concludes, and how that is said."""

from collections import defaultdict
from collections.abc import Sequence
from math import floor, log10

from evalbook.rules.values import JsonObject
from evalbook.stats.paired import holm

# The method of a comparison that a pairwise judge made.
BY_PREFERENCE = "sign_test"
_LEFT_OUT = {
    "added": "not in the baseline",
    "removed": "only in the baseline",
    "edited": "edited",
    "undecided": "undecided",
}


def conclusion_of(comparison: JsonObject) -> str:
    p_value = comparison["p_adjusted"]
    # A changed check can move the figures by itself.
    if comparison["check_changed"] or p_value is None or p_value >= 1 - comparison["confidence"]:
        return "no_clear_difference"
    return "better" if (comparison["difference"] < 0) == comparison["lower_is_better"] else "worse"


def adjust_for_variants(comparisons: Sequence[JsonObject]) -> list[JsonObject]:
    """Holm's step over several variants' comparisons with one baseline, check by check. In the order given."""
    adjusted = [dict(comparison) for comparison in comparisons]
    families = defaultdict(list)
    for comparison in adjusted:
        if comparison["p_value"] is not None:
            families[comparison["check"]].append(comparison)
    for family in families.values():
        for comparison, p_value in zip(family, holm([member["p_value"] for member in family]), strict=True):
            comparison["p_adjusted"] = p_value
            comparison["conclusion"] = conclusion_of(comparison)
    return adjusted


def figure(value: float, measure: str) -> str:
    """A difference of pass rates in points, or of scores in their own unit."""
    if measure == "pass_rate":
        value *= 100
    if measure == "pass_rate" and abs(value) >= 0.1:
        text = f"{value:.1f}".removesuffix(".0")
    else:
        text = f"{value:,.0f}" if 100 <= abs(value) < 1e12 else f"{value + 0.0:.3g}"
    return text.replace("-", "−", value < 0)


def amount(value: float, measure: str) -> str:
    return _with_unit(figure(value, measure), measure)


def _with_unit(text: str, measure: str) -> str:
    return f"{text} point{'s' * (text != '1')}" if measure == "pass_rate" else text


def difference_figures(comparison: JsonObject, sign: int = 1) -> list[str]:
    """The difference and then its interval's ends, all to one precision, at which none loses its sign."""
    measure, ends = comparison["measure"], sorted(sign * end for end in comparison["interval"] or ())
    values = [sign * comparison["difference"], *ends]
    scale = 100 if measure == "pass_rate" else 1
    powers = [floor(log10(abs(value) * scale)) for value in values if value]
    if not powers or min(powers) < -6 or max(powers) > 11:
        return [figure(value, measure) for value in values]
    places = max(1 if measure == "pass_rate" else 2 - max(powers), -min(powers), 0)
    texts = (f"{value * scale:,.{places}f}" if value else "0" for value in values)
    return [text.removesuffix(".0").replace("-", "−") for text in texts]


def describe_difference(comparison: JsonObject, *, sign: int = 1) -> str:
    """Such as "4.3 points (1.5 to 7.1)". A `sign` of -1 turns a fall into its size."""
    size, *ends = difference_figures(comparison, sign)
    return f"{_with_unit(size, comparison['measure'])} ({' to '.join(ends) or 'no interval can be estimated'})"


def describe_size(comparison: JsonObject) -> str:
    """The size of a difference, whichever way it goes."""
    size = describe_difference(comparison, sign=1 if comparison["difference"] > 0 else -1)
    return f"{size}{' in mean score' * (comparison['measure'] == 'score')}"


def describe_left_out(comparison: JsonObject) -> str:
    """Such as "1 edited, 2 undecided", or nothing where every example was compared."""
    counts = comparison["unpaired"] | {"undecided": comparison["undecided"]}
    return ", ".join(f"{counts[name]:,} {words}" for name, words in _LEFT_OUT.items() if counts[name])


def comparison_sentence(comparison: JsonObject, name: str = "This run") -> str:
    """Such as "B fixes 209 and breaks 152: better by 4.3 points (1.5 to 7.1)."."""
    left_out = describe_left_out(comparison)
    rest = f" Left out: {left_out}." if left_out else ""
    if not comparison["pairs"]:
        return f"{name} has no decided example in common with the baseline.{rest}"
    fixed, broken = comparison["fixed"], comparison["broken"]
    if comparison["method"] == BY_PREFERENCE:
        changes = f"{name} wins {fixed:,}, loses {broken:,} and ties {comparison['pairs'] - fixed - broken:,}"
    elif comparison["measure"] == "score" and not fixed + broken:
        changes = f"{name} passes the same examples"
    elif comparison["repeated"]:
        changes = f"{name} passes more often on {fixed:,} and less often on {broken:,}"
    else:
        changes = f"{name} fixes {fixed:,} and breaks {broken:,}"
    return f"{changes}: {_finding(comparison)}.{rest}"


def _finding(comparison: JsonObject) -> str:
    if comparison["check_changed"]:
        return "no conclusion, because the check itself has changed since the baseline"
    if comparison["conclusion"] != "no_clear_difference":
        return f"{comparison['conclusion']} by {describe_size(comparison)}"
    finding = f"no clear difference, at {describe_difference(comparison)}"
    if detectable := comparison["detectable_difference"]:
        return f"{finding}. This many examples can reliably show about {amount(detectable, comparison['measure'])}"
    return finding


def describe_margin(comparison: JsonObject | None) -> str:
    """How a `no_worse_than` rule stands. It follows the check's id, and has no full stop."""
    if comparison is None:
        return "has no baseline to compare with"
    rule, measure = comparison["no_worse_than"], comparison["measure"]
    margin = amount(rule["margin"], measure)
    if comparison["check_changed"]:
        return "has changed since the baseline, so the baseline must be run again"
    if left_out := describe_left_out(comparison):
        return f"cannot be compared with the baseline on every example: {left_out}"
    if not comparison["pairs"]:
        return "has no example in common with the baseline"
    found = f"differs from the baseline by {describe_difference(comparison)}"
    if rule["status"] != "inconclusive":
        return f"{found}, so it is {'no ' * (rule['status'] == 'pass')}worse by more than the margin of {margin}"
    if rule["smallest_margin"] is None:
        return f"cannot be shown to be within the margin of {margin}: the judge's answer changed with the order"
    if comparison["method"] == "paired_t":
        found += ", which does not allow for a rare large loss"
    could = f"these examples show only a margin above {amount(rule['smallest_margin'], measure)}, not {margin}"
    needed = rule["examples_needed"]
    return f"{found}: {could}" + (f", which takes about {needed:,} if nothing got worse" if needed else "")
