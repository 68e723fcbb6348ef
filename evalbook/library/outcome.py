"""How a run ended: the one reading of a report that the exit code, terminal, JUnit and Markdown share."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice, zip_longest
from typing import NamedTuple

from evalbook.client import Client
from evalbook.client.shapes import Case, Evaluation, Report
from evalbook.library.text import one_line
from evalbook.rules.comparisons import amount, comparison_sentence
from evalbook.rules.evidence import UNDECIDED
from evalbook.rules.values import Json, JsonObject, as_text, visible
from evalbook.rules.verdicts import count_undecided, describe_counts, percent, verdict_sentence
from evalbook.stats.proportions import DEFAULT_CONFIDENCE

EXIT_CODES = {"pass": 0, "fail": 1, "error": 3, "inconclusive": 4}
_FAILURES_PER_CHECK, _VALUE_CHARACTERS = 10, 1_500
_NOT_CURRENT = {
    "superseded": "a later evaluation of this subject has superseded this report",
    "expired": "this report has expired",
}


class Failure(NamedTuple):
    """A result that is not a pass. Its first four are single lines of bounded length."""

    check: str
    status: str
    case: str
    reason: str
    # The start of its input, expected value and output, which may have line breaks.
    values: dict[str, str]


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
    needs = [] if check["min_pass_rate"] is None else [f"{check['min_pass_rate'] * 100:g}%{sure}"]
    if repeats := check.get("min_repeats_passed"):
        needs.append(f"{repeats:,} passing repeats of each example")
    if rule := check.get("no_worse_than"):
        margin = (
            amount(rule["margin"], check["comparison"]["measure"]) if check["comparison"] else f"{rule['margin']:g}"
        )
        needs.append(f"to lose at most {margin}")
    return f"{' and '.join(needs) or 'no rate'}{'' if check['required'] else ', not required'}"


def describe_check(check: JsonObject) -> tuple[str, ...]:
    """A table's row: its status, id, counts, pass rate and what it needs."""
    figures = describe_counts(check["counts"]), describe_rate(check), describe_threshold(check)
    return check["status"], one_line(check["id"]), *figures


def describe_metrics(check: JsonObject) -> str:
    """Such as "pass^1 0.42, pass^2 0.273". Nothing for a check that has none."""
    metrics = check["metrics"]
    parts = [f"corpus score {metrics['corpus_score']:.4g}"] if metrics.get("corpus_score") is not None else []
    for name, symbol in (("pass_hat_k", "^"), ("pass_at_k", "@")):
        parts += [f"pass{symbol}{k} {value:.3g}" for k, value in islice((metrics.get(name) or {}).items(), 5)]
    return ", ".join(parts)


def _start_of(value: Json) -> str:
    text = as_text(value)
    return visible(text[:_VALUE_CHARACTERS]) + "…" * (len(text) > _VALUE_CHARACTERS)


def _in_turn(lists: Iterable[list[Failure]], most: int) -> list[Failure]:
    return list(islice(filter(None, chain.from_iterable(zip_longest(*lists))), most))


@dataclass
class Outcome:
    client: Client
    evaluation: Evaluation
    report: Report
    notes: list[str]
    link: str | None
    # Its name, where the run has several.
    variant: str | None = None

    def __post_init__(self) -> None:
        body = self.report["body"]
        if (body.get("baseline") or {}).get("from_bundle"):
            self.notes.append("The baseline is a bundle. It is intact; who signed it was not checked.")
        elif body.get("baseline_choice") and not body.get("baseline"):
            self.notes.append("The baseline names no finished evaluation, so nothing was compared.")

    @property
    def title(self) -> str:
        return one_line(" / ".join(filter(None, [self.evaluation["suite"]["name"], self.variant])))

    @property
    def figures(self) -> str:
        """Its results without a verdict, for a variant that is only the baseline."""
        return "; ".join(f"`{check['id']}` {describe_counts(check['counts'])}" for check in self.checks[:5]) + "."

    @property
    def count_broken(self) -> int:
        return sum(check["comparison"]["broken"] for check in self.checks if check["comparison"])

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

    @property
    def closing(self) -> list[str]:
        """A summary's last lines: the notes, and where to see more."""
        number, suite = self.evaluation["id"], self.evaluation["suite"]
        where = self.link or "`evalbook serve` shows it in the browser."
        last = f"Evaluation {number} of “{one_line(suite['name'])}”, version {suite['version']}: {where}"
        return [*(f"Note: {one_line(note)}" for note in self.notes), last]

    @cached_property
    def failures(self) -> dict[str, list[Failure]]:
        """Each check's first."""
        return {check["id"]: list(islice(self._failures_of(check), _FAILURES_PER_CHECK)) for check in self.checks}

    def _failures_of(self, check: JsonObject) -> Iterator[Failure]:
        for status, count in _telling_counts(check).items():
            size = min(count, _FAILURES_PER_CHECK)
            cases = self.client.cases(self.evaluation["id"], page_size=size, check=check["id"], status=status)
            yield from (self._failure(check["id"], case) for case in islice(cases, size))

    def _failure(self, check_id: str, case: Case) -> Failure:
        repeat = f", repeat {case['repeat']}" if self.report["body"]["repeats"] > 1 else ""
        result = next(result for result in case["results"] if result["check"] == check_id)
        values = {"Input": case["input"], "Expected": case["expected"], "Output": case["output"]}
        shown = {name: _start_of(value) for name, value in values.items() if value is not None}
        name = one_line(case["example_id"], 80) + repeat
        return Failure(one_line(check_id), result["status"], name, one_line(result["reason"] or ""), shown)

    def first_failures(self, most: int) -> list[Failure]:
        """Taken in turn from each check that blocks or, if none does, from all."""
        checks = list(filter(blocks, self.checks)) or self.checks
        return _in_turn((self.failures[check["id"]] for check in checks), most)

    def first_broken(self, most: int) -> list[Failure]:
        """Examples that passed more often in the baseline, taken in turn from each check."""
        breaking = [check for check in self.checks if check["comparison"] and check["comparison"]["broken"]]
        lists = []
        for check in breaking[:most]:
            size = min(most, check["comparison"]["broken"])
            changes = islice(self.client.changes(self.evaluation["id"], check["id"], page_size=size), size)
            lists.append([self._failure(check["id"], change["case"]) for change in changes])
        return _in_turn(lists, most)

    def listed(self, most: int) -> list[tuple[str, list[Failure]]]:
        """The cases that a short summary shows, under their headings. Broken ones tell more than other fails."""
        broken = self.first_broken(most)
        others = [] if broken and self.verdict == "pass" else self.first_failures(most)
        sections = {
            f"Broken since the baseline ({len(broken)} of {self.count_broken:,})": broken,
            "First results that did not pass": [failure for failure in others if failure not in broken],
        }
        return [(heading, failures) for heading, failures in sections.items() if failures]


@dataclass
class Outcomes:
    """One for each variant. Of several, the first is the baseline: it is compared with, not judged."""

    each: list[Outcome]
    # An experiment's, adjusted for the number of variants.
    comparisons: list[JsonObject]

    @property
    def judged(self) -> list[Outcome]:
        return self.each[1:] or self.each

    @property
    def deciding(self) -> Outcome:
        """The first with the worst verdict, which is the run's."""
        return min(self.judged, key=lambda one: ("fail", "error", "inconclusive", "pass").index(one.verdict))

    @property
    def findings(self) -> list[tuple[str, str]]:
        """A check's id and a sentence, for each comparison and each check with further figures."""
        checks = self.deciding.checks
        comparisons = self.comparisons or [check["comparison"] for check in checks if check["comparison"]]
        found = [(one["check"], one.get("sentence") or comparison_sentence(one)) for one in comparisons]
        found += [(check["id"], f"{figures}.") for check in checks if (figures := describe_metrics(check))]
        return [(one_line(check_id, 100), one_line(sentence, 500)) for check_id, sentence in found]
