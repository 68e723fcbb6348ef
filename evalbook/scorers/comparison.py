"""One check's comparison with a baseline, summed up as the pairs stream past."""

from collections import Counter
from collections.abc import Mapping

from evalbook.rules.comparisons import conclusion_of, describe_left_out
from evalbook.rules.values import JsonObject
from evalbook.scorers.checks import Check
from evalbook.scorers.pairing import ExampleEvidence, change_of, mean_score, pass_share
from evalbook.stats.means import Interval, Mean
from evalbook.stats.paired import non_inferiority, sign_test, tango
from evalbook.stats.power import detectable_difference, examples_needed, fewest_changes
from evalbook.stats.proportions import DEFAULT_CONFIDENCE, fewest_straight_passes

_COMPARED = ("fixed", "broken", "same")


class CheckComparison:
    def __init__(self, check: Check, before: Mapping[str, str], after: Mapping[str, str]) -> None:
        """`before` and `after` are the fingerprints of the two evaluations' checks."""
        self.check = check
        self.check_changed = check.id in before and before[check.id] != after[check.id]
        self.confidence = check.confidence or DEFAULT_CONFIDENCE
        self.changes: Counter[str | None] = Counter()
        self.differences = Mean()
        self.baseline_sum = 0.0
        self.repeated = False
        # A score that only ever says pass (1) or fail (0) is compared as that.
        self.by_score = check.direction < 0

    def add(self, before: ExampleEvidence | None, after: ExampleEvidence | None) -> None:
        check = self.check
        change = change_of(check, before, after)
        self.changes[change] += 1
        if not (before and after and change in _COMPARED):
            return
        old, new = before.results[check.id], after.results[check.id]
        self.repeated = self.repeated or len(old) + len(new) > 2
        if check.direction:
            was, now = mean_score(check, old) or 0.0, mean_score(check, new) or 0.0
            self.by_score = self.by_score or (was, now) != (pass_share(old), pass_share(new))
        else:
            was, now = pass_share(old), pass_share(new)
        self.baseline_sum += was
        self.differences.add(now - was)

    @property
    def _is_binary(self) -> bool:
        return not (self.by_score or self.repeated)

    def summary(self) -> JsonObject:
        changes, pairs = self.changes, self.differences.count
        difference, interval, p_value = self._test() if pairs else (None, None, None)
        comparison: JsonObject = {
            "check": self.check.id,
            "method": "mcnemar" if self._is_binary else "paired_t",
            "measure": "score" if self.by_score else "pass_rate",
            "lower_is_better": self.check.direction < 0,
            "repeated": self.repeated,
            "check_changed": self.check_changed,
            "pairs": pairs,
            "fixed": changes["fixed"],
            "broken": changes["broken"],
            "undecided": changes["undecided"],
            "unpaired": {name: changes[name] for name in ("added", "removed", "edited")},
            "baseline_mean": self.baseline_sum / pairs if pairs else None,
            "difference": difference,
            "interval": interval and list(interval),
            "confidence": self.confidence,
            "p_value": p_value,
            "p_adjusted": p_value,
            "detectable_difference": self._detectable() if pairs else None,
        }
        comparison["conclusion"] = conclusion_of(comparison)
        whole = not (self.check_changed or describe_left_out(comparison))
        margin = self.check.margin
        comparison["no_worse_than"] = None if margin is None else self._against(margin, interval if whole else None)
        return comparison

    def _test(self) -> tuple[float, Interval | None, float]:
        fixed, broken, differences = self.changes["fixed"], self.changes["broken"], self.differences
        pairs = differences.count
        if self._is_binary:
            return (fixed - broken) / pairs, tango(fixed, broken, pairs, self.confidence), sign_test(fixed, broken)
        p_value = differences.p_value()
        if p_value is None:
            # Every example moved by the same amount, so only the direction can be tested.
            p_value = sign_test(pairs if differences.value else 0, 0)
        return differences.value, differences.interval(self.confidence), p_value

    def _detectable(self) -> float | None:
        pairs = self.differences.count
        size = detectable_difference(self.differences.variance, pairs, self.confidence)
        if self._is_binary:
            size = max(size, fewest_changes(self.confidence) / pairs)
        elif self.differences.standard_error is None:
            return None
        return size if self.by_score or size <= 1 else None

    def _against(self, margin: float, interval: Interval | None) -> JsonObject:
        gain = (-interval[1], -interval[0]) if interval and self.check.direction < 0 else interval
        status, needed = non_inferiority(gain, margin), 0
        if gain and status == "inconclusive" and margin:
            needed = examples_needed(self.differences.variance, margin, self.confidence)
            if self._is_binary and 1e-9 < margin < 1:
                # Even with no example changed, the interval is as wide as that of a run of straight passes.
                needed = max(needed, fewest_straight_passes(1 - margin, self.confidence))
        return {
            "margin": margin,
            "status": status,
            "smallest_margin": gain and max(0.0, -gain[0]),
            "examples_needed": needed if needed > self.differences.count else None,
        }
