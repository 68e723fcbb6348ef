"""Summing up evidence into a report's checks, in flat memory. Finishing and `verify` share it."""

from collections.abc import Iterable, Sequence
from itertools import groupby

from evalbook.rules.evidence import STATUSES, CaseEvidence, Result
from evalbook.rules.modes import lowest_assurance
from evalbook.rules.values import JsonObject
from evalbook.rules.verdicts import check_status, describe_counts, describe_need, percent
from evalbook.scorers.checks import Check
from evalbook.stats.proportions import DEFAULT_CONFIDENCE, wilson


class CheckTally:
    def __init__(self, check: Check) -> None:
        self.check = check
        self.counts = dict.fromkeys(STATUSES, 0)
        self.assurances: set[str] = set()
        self.examples = 0
        self.scored_examples = 0
        self.sum_of_means = 0.0

    def add_example(self, key: str, repeats: Sequence[Result]) -> None:
        """The example, not the repeat, is the unit of every figure."""
        self.examples += 1
        scores = []
        for result in repeats:
            self.counts[result.status] += 1
            self.assurances.add(result.assurance)
            if result.score is not None:
                scores.append(result.score)
        if scores:
            self.scored_examples += 1
            self.sum_of_means += sum(scores) / len(scores)

    def summary(self) -> JsonObject:
        check, total = self.check, sum(self.counts.values())
        status = check_status(self.counts, self.examples, check.min_pass_rate, check.confidence)
        rate = self.counts["pass"] / total if total else None
        interval = None if rate is None else wilson(rate, self.examples, check.confidence or DEFAULT_CONFIDENCE)
        return {
            "id": check.id,
            "required": check.required,
            "status": status,
            "assurance": lowest_assurance(self.assurances or ["reported"]),
            "reason": None if status == "pass" else self._reason(status, interval),
            "counts": self.counts,
            "examples": self.examples,
            "pass_rate": rate,
            "interval": interval and list(interval),
            "min_pass_rate": check.min_pass_rate,
            "confidence": check.confidence,
            "mean_score": self.sum_of_means / self.scored_examples if self.scored_examples else None,
            "metrics": {},
            "comparison": None,
        }

    def _reason(self, status: str, interval: tuple[float, float] | None) -> str:
        check = self.check
        if interval is None:
            return f"`{check.id}` applied to no case."
        reason = f"`{check.id}` {describe_counts(self.counts)}; {describe_need(check.min_pass_rate, check.confidence)}"
        if status == "inconclusive":
            reason += f", and the true rate could be anywhere from {percent(interval[0])} to {percent(interval[1])}"
        return f"{reason}."


def summarize(checks: Sequence[Check], cases: Iterable[CaseEvidence]) -> list[JsonObject]:
    """`cases` come in the evaluation's order, in which an example's repeats are neighbours."""
    tallies = {check.id: CheckTally(check) for check in checks}
    for (_, key), group in groupby(cases, key=lambda case: (case.kind, case.key)):
        repeats = [case.results for case in group]
        for check_id in repeats[0]:
            tallies[check_id].add_example(key, [results[check_id] for results in repeats])
    return [tally.summary() for tally in tallies.values()]
