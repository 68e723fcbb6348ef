"""One check's comparison with a baseline, summed up as the pairs stream past."""

from collections import Counter
from collections.abc import Mapping

from evalbook.rules.comparisons import BY_PREFERENCE, conclusion_of, describe_left_out
from evalbook.rules.values import JsonObject
from evalbook.scorers.builtin.spending import Spending
from evalbook.scorers.checks import Check
from evalbook.scorers.pairing import ExampleEvidence, change_of, mean_score, pass_share, preference_of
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
        self.lowest = self.highest = 0.0
        self.repeated = False
        # Shares of an example's repeats, summed. An undecided result counts in the run's favour.
        self.gained = self.lost = 0.0
        self.lower_is_better = check.direction < 0
        # A score that only ever says pass (1) or fail (0) is compared as that.
        self.by_score = self.lower_is_better

    def add(self, before: ExampleEvidence | None, after: ExampleEvidence | None) -> None:
        check = self.check
        change = change_of(check, before, after)
        self.changes[change] += 1
        if not (before and after and change in (*_COMPARED, "undecided")):
            return
        old, new = before.results[check.id], after.results[check.id]
        at_best = sum(result.status != "fail" for result in new) / len(new) - pass_share(old)
        self.gained, self.lost = self.gained + max(at_best, 0), self.lost + max(-at_best, 0)
        if change == "undecided":
            return
        self.repeated = self.repeated or len(old) + len(new) > 2
        if check.direction:
            was, now = mean_score(old), mean_score(new)
            self.by_score = self.by_score or (was, now) != (pass_share(old), pass_share(new))
        else:
            was, now = pass_share(old), pass_share(new)
        self.baseline_sum += was
        self.lowest, self.highest = min(self.lowest, was, now), max(self.highest, was, now)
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
            "lower_is_better": self.lower_is_better,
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
        whole = pairs and not (self.check_changed or describe_left_out(comparison))
        margin, gain = self.check.margin, self._gain(interval) if whole else None
        if margin is not None and not (whole or self.check_changed or any(comparison["unpaired"].values())):
            # Undecided examples stop a pass, but do not lift a fail that they could not have prevented.
            compared = pairs + changes["undecided"]
            at_best = self._gain_in_passes(compared) if compared and not self.by_score else None
            gain = at_best if non_inferiority(at_best, margin) == "fail" else None
        comparison["no_worse_than"] = None if margin is None else self._against(margin, gain)
        return comparison

    def _gain_in_passes(self, examples: int) -> Interval | None:
        """Unlike a t interval, which narrows as differences grow alike, this never rises when a pass is lost."""
        return tango(self.gained, self.lost, examples, self.confidence)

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

    @property
    def _reach(self) -> float:
        """The most that one example is taken to be able to lose: the scale from zero, as far as it was seen."""
        seen = self.highest - self.lowest
        has_own_unit = self.check.rule and isinstance(self.check.rule.scorer, Spending)
        return seen if seen and has_own_unit else max(seen, 1.0)

    def _gain(self, interval: Interval | None) -> Interval | None:
        """The interval that `no_worse_than` goes by. Above zero is better."""
        if not self.by_score:
            return self._gain_in_passes(self.differences.count)
        wide = self.differences.interval_within(self._reach, self.confidence)
        low, high = interval or wide
        return (-max(high, wide[1]), -low) if self.lower_is_better else (min(low, wide[0]), high)

    def _against(self, margin: float, gain: Interval | None) -> JsonObject:
        status, needed = non_inferiority(gain, margin), 0
        if gain and status == "inconclusive" and margin:
            needed = examples_needed(self.differences.variance, margin, self.confidence)
            if 1e-9 < (share := margin / self._reach) < 1:
                # Even with no example changed, the interval is as wide as that of a run of straight passes.
                needed = max(needed, fewest_straight_passes(1 - share, self.confidence))
        return {
            "margin": margin,
            "status": status,
            "smallest_margin": gain and max(0.0, -gain[0]),
            "examples_needed": needed if needed > self.differences.count else None,
        }


class PreferenceComparison(CheckComparison):
    """A pairwise judge has compared the run with this baseline. The baseline's own results are against another."""

    def __init__(self, check: Check) -> None:
        super().__init__(check, {}, {})
        self.lower_is_better = self.by_score = False
        self.doubtful_ties = 0

    def add(self, before: ExampleEvidence | None, after: ExampleEvidence | None) -> None:
        repeats = after and after.results.get(self.check.id)
        change = preference_of(self.check, repeats) if repeats else change_of(self.check, before, None)
        self.changes[change] += 1
        if change in _COMPARED:
            self.differences.add((change == "fixed") - (change == "broken"))
        if repeats and change == "same":
            self.doubtful_ties += any(result.facts and not result.facts["consistent"] for result in repeats)

    def _gain(self, interval: Interval | None) -> Interval | None:
        """A judge that goes by the order ties everything, which does not show that nothing got worse."""
        pairs = self.differences.count - self.doubtful_ties
        return tango(self.changes["fixed"], self.changes["broken"], pairs, self.confidence) if pairs else None

    def _gain_in_passes(self, examples: int) -> Interval | None:
        fixed = self.changes["fixed"] + self.changes["undecided"] + self.doubtful_ties
        return tango(fixed, self.changes["broken"], examples, self.confidence)

    def summary(self) -> JsonObject:
        return super().summary() | {"method": BY_PREFERENCE, "baseline_mean": None}
