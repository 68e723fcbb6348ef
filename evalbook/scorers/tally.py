"""Summing up evidence into a report's checks, in flat memory. Finishing and `verify` share it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from evalbook.rules.comparisons import describe_margin
from evalbook.rules.evidence import STATUSES, CaseEvidence, Result
from evalbook.rules.modes import lowest_assurance
from evalbook.rules.values import JsonObject
from evalbook.rules.verdicts import check_status, describe_counts, describe_need, percent, worst_status
from evalbook.scorers.builtin.judge import compares_with_baseline
from evalbook.scorers.checks import Check, fingerprints
from evalbook.scorers.comparison import CheckComparison, PreferenceComparison
from evalbook.scorers.metrics import Metric, NamedExamples, Pairwise, Repeats, is_pairwise
from evalbook.scorers.pairing import Baseline, by_example, paired
from evalbook.stats.means import Mean
from evalbook.stats.proportions import DEFAULT_CONFIDENCE, wilson


class CheckTally:
    def __init__(self, check: Check) -> None:
        self.check = check
        self.counts = dict.fromkeys(STATUSES, 0)
        self.assurances: set[str] = set()
        self.examples = 0
        self.scores = Mean()
        self.sum_of_means = 0.0
        self.has_grades = False
        self.fewest_repeats = 0
        self.unreliable = NamedExamples()
        own = check.rule and check.rule.scorer.metric()
        self.metrics: dict[str, Metric] = {"own": own} if own else {}

    def add_example(self, key: str, repeats: Sequence[Result]) -> None:
        """The example, not the repeat, is the unit of every figure."""
        self.examples += 1
        scores = []
        for result in repeats:
            self.counts[result.status] += 1
            self.assurances.add(result.assurance)
            if result.score is not None:
                scores.append(result.score)
                if result.score != (result.status == "pass"):
                    self.has_grades = True
            if result.facts and "pairwise" not in self.metrics and is_pairwise(result):
                self.metrics["pairwise"] = Pairwise()
        if scores:
            mean = sum(scores) / len(scores)
            self.sum_of_means += mean
            self.scores.add(mean)
        if len(repeats) > 1 and "repeats" not in self.metrics:
            self.metrics["repeats"] = Repeats(len(repeats))
        for metric in self.metrics.values():
            metric.add(key, repeats)
        if needed := self.check.min_repeats_passed:
            self.fewest_repeats = min(self.fewest_repeats or len(repeats), len(repeats))
            if sum(result.status != "fail" for result in repeats) < needed <= len(repeats):
                self.unreliable.add(key)

    def summary(self, comparison: JsonObject | None = None) -> JsonObject:
        check, total = self.check, sum(self.counts.values())
        rate = self.counts["pass"] / total if total else None
        interval = None if rate is None else wilson(rate, self.examples, check.confidence or DEFAULT_CONFIDENCE)
        findings = [self._rate_finding(interval), *(self._other_findings(comparison) if total else ())]
        status = worst_status(status for status, _ in findings)
        causes = [words for found, words in findings if found == status]
        causes += [words for found, words in findings if found not in (status, "pass")]
        return {
            "id": check.id,
            "required": check.required,
            "status": status,
            "assurance": lowest_assurance(self.assurances or ["reported"]),
            "reason": f"`{check.id}` {'. It '.join(causes)}." if status != "pass" else None,
            "counts": self.counts,
            "examples": self.examples,
            "pass_rate": rate,
            "interval": interval and list(interval),
            "min_pass_rate": check.min_pass_rate,
            "confidence": check.confidence,
            "min_repeats_passed": check.min_repeats_passed,
            "no_worse_than": check.definition.get("no_worse_than"),
            "mean_score": self.sum_of_means / self.scores.count if self.scores.count else None,
            "metrics": self._metrics(),
            "comparison": comparison,
        }

    def _metrics(self) -> JsonObject:
        figures = {name: value for metric in self.metrics.values() for name, value in metric.summary().items()}
        if self.has_grades:
            interval = self.scores.interval(self.check.confidence or DEFAULT_CONFIDENCE)
            figures["mean_score_interval"] = interval and list(interval)
        if self.check.min_repeats_passed:
            figures["below_min_repeats"] = self.unreliable.summary()
        return figures

    def _rate_finding(self, interval: tuple[float, float] | None) -> tuple[str, str]:
        """A rule's status, and the words that follow the check's id."""
        check = self.check
        status = check_status(self.counts, self.examples, check.min_pass_rate, check.confidence)
        if interval is None:
            return status, "applied to no case"
        words = describe_counts(self.counts)
        if check.min_pass_rate:
            words += f"; {describe_need(check.min_pass_rate, check.confidence)}"
        if status == "inconclusive":
            words += f", and the true rate could be anywhere from {percent(interval[0])} to {percent(interval[1])}"
        return status, words

    def _other_findings(self, comparison: JsonObject | None) -> Iterator[tuple[str, str]]:
        if needed := self.check.min_repeats_passed:
            need = f"needs each example to pass {needed:,} time{'s' * (needed > 1)}"
            if count := self.unreliable.count:
                named = ", ".join(f"“{key}”" for key in self.unreliable.ids[:3])
                yield "fail", f"{need}, and {named}{f' and {count - 3:,} more' * (count > 3)} did not"
            elif self.fewest_repeats < needed:
                yield "inconclusive", f"{need}, and repeats is only {self.fewest_repeats:,}"
        if self.check.margin is not None:
            status = comparison["no_worse_than"]["status"] if comparison else "inconclusive"
            yield status, describe_margin(comparison)


def summarize(
    checks: Sequence[Check],
    cases: Iterable[CaseEvidence],
    baseline: Baseline | None = None,
    scorers: Mapping[str, int] | None = None,
) -> list[JsonObject]:
    """`scorers` are the versions that gave the results, where those may not be today's."""
    tallies = {check.id: CheckTally(check) for check in checks}
    comparisons = {}
    if baseline:
        own = fingerprints(checks, scorers)
        comparisons = {
            check.id: PreferenceComparison(check)
            if compares_with_baseline(check)
            else CheckComparison(check, baseline.fingerprints, own)
            for check in checks
        }
    for before, after in paired(baseline.examples if baseline else (), by_example(cases)):
        if after:
            for check_id, repeats in after.results.items():
                tallies[check_id].add_example(after.key, repeats)
        for comparison in comparisons.values():
            comparison.add(before, after)
    return [tally.summary(comparisons[name].summary() if baseline else None) for name, tally in tallies.items()]
