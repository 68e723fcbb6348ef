"""How a run ended: the one reading of a report that the exit code, terminal, JUnit and Markdown share."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice, zip_longest
from typing import NamedTuple

from evalbook.client import Client
from evalbook.client.shapes import Evaluation, Report
from evalbook.library.text import one_line
from evalbook.rules.evidence import UNDECIDED
from evalbook.rules.values import JsonObject
from evalbook.rules.verdicts import count_undecided, percent, verdict_sentence
from evalbook.stats.proportions import DEFAULT_CONFIDENCE

EXIT_CODES = {"pass": 0, "fail": 1, "error": 3, "inconclusive": 4}
_FAILURES_PER_CHECK = 10
_NOT_CURRENT = {
    "superseded": "a later evaluation of this subject has superseded this report",
    "expired": "this report has expired",
}


class Failure(NamedTuple):
    """A result that is not a pass. Its texts are single lines of bounded length."""

    check: str
    status: str
    case: str
    reason: str


def blocks(check: JsonObject) -> bool:
    return bool(check["required"] and check["status"] != "pass")


def count_not_passed(check: JsonObject) -> int:
    counts: dict[str, int] = check["counts"]
    return counts["fail"] + count_undecided(counts)


def _telling_counts(check: JsonObject) -> dict[str, int]:
    """The results that explain a check's status. One that is undecided could have borne its fails."""
    statuses = UNDECIDED if check["status"] in UNDECIDED else ("fail", *UNDECIDED)
    return {status: check["counts"][status] for status in statuses}


def describe_rate(check: JsonObject) -> str:
    if check["pass_rate"] is None:
        return "no rate"
    low, high = map(percent, check["interval"])
    level = f"{(check['confidence'] or DEFAULT_CONFIDENCE) * 100:g}%"
    return f"{percent(check['pass_rate'])} ({level} interval {low} to {high})"


def describe_threshold(check: JsonObject) -> str:
    sure = " with confidence" if check["confidence"] else ""
    return f"{check['min_pass_rate'] * 100:g}%{sure}{'' if check['required'] else ', not required'}"


@dataclass
class Outcome:
    client: Client
    evaluation: Evaluation
    report: Report
    notes: list[str]
    link: str | None

    @property
    def checks(self) -> list[JsonObject]:
        """Those that block come first."""
        return sorted(self.report["body"]["checks"], key=lambda check: not blocks(check))

    @property
    def is_withdrawn_pass(self) -> bool:
        return self.report["body"]["verdict"] == "pass" and self.report["status"] != "current"

    @property
    def verdict(self) -> str:
        """The report's, except that a pass counts only while the report is current."""
        return "inconclusive" if self.is_withdrawn_pass else str(self.report["body"]["verdict"])

    @property
    def sentence(self) -> str:
        if self.is_withdrawn_pass:
            return f"Cannot tell: the checks passed, but {_NOT_CURRENT[self.report['status']]}."
        return verdict_sentence(self.report["body"])

    @cached_property
    def failures(self) -> dict[str, list[Failure]]:
        """Each check's first."""
        return {check["id"]: list(islice(self._failures_of(check), _FAILURES_PER_CHECK)) for check in self.checks}

    def _failures_of(self, check: JsonObject) -> Iterator[Failure]:
        check_id, has_repeats = check["id"], self.report["body"]["repeats"] > 1
        for status, count in _telling_counts(check).items():
            size = min(count, _FAILURES_PER_CHECK)
            for case in islice(
                self.client.cases(self.evaluation["id"], page_size=size, check=check_id, status=status), size
            ):
                name = one_line(case["example_id"], 80) + (f", repeat {case['repeat']}" if has_repeats else "")
                reason = next(result["reason"] for result in case["results"] if result["check"] == check_id)
                yield Failure(one_line(check_id), status, name, one_line(reason or ""))

    def first_failures(self, most: int) -> list[Failure]:
        """Taken in turn from each check that blocks or, if none does, from all."""
        checks = list(filter(blocks, self.checks)) or self.checks
        in_turn = chain.from_iterable(zip_longest(*(self.failures[check["id"]] for check in checks)))
        return list(islice(filter(None, in_turn), most))
