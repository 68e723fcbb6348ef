"""The figures that a report gives beside a check's pass rate. Each stays small however many examples there are."""

from collections import Counter
from collections.abc import Callable, Sequence
from operator import add

from evalbook.rules.evidence import UNDECIDED, Result
from evalbook.rules.values import JsonObject, visible
from evalbook.stats.agreement import Confusion
from evalbook.stats.paired import sign_test
from evalbook.stats.repeats import pass_at_k, pass_hat_k

MOST_NAMED = 10
MOST_LABELS_SHOWN = 30
_MOST_CELLS = 200_000


def short_name(text: str) -> str:
    """An id or label as a signed body may hold it."""
    shown = visible(text[:101])
    return shown if len(shown) <= 100 else f"{shown[:100]}…"


class NamedExamples:
    """A count of examples, and the first few ids."""

    def __init__(self) -> None:
        self.count = 0
        self.ids: list[str] = []

    def add(self, key: str) -> None:
        self.count += 1
        if self.count <= MOST_NAMED:
            self.ids.append(short_name(key))

    def summary(self) -> JsonObject:
        return {"count": self.count, "examples": self.ids}


class Metric:
    """Is shown each example's results, and adds its figures to the check's `metrics`."""

    def add(self, key: str, repeats: Sequence[Result]) -> None:
        raise NotImplementedError

    def summary(self) -> JsonObject:
        raise NotImplementedError


class Repeats(Metric):
    """An undecided repeat counts as not passed, but does not make an example flaky."""

    def __init__(self, repeats: int) -> None:
        self.repeats = repeats
        self.examples: Counter[int] = Counter()
        self.flaky = NamedExamples()

    def add(self, key: str, repeats: Sequence[Result]) -> None:
        statuses = [result.status for result in repeats]
        if len(statuses) == self.repeats:
            self.examples[statuses.count("pass")] += 1
        if "pass" in statuses and "fail" in statuses:
            self.flaky.add(key)

    def summary(self) -> JsonObject:
        tries = range(1, self.repeats + 1)
        return {
            "pass_at_k": {str(k): pass_at_k(self.examples, self.repeats, k) for k in tries},
            "pass_hat_k": {str(k): pass_hat_k(self.examples, self.repeats, k) for k in tries},
            "flaky": self.flaky.summary(),
        }


class Pairwise(Metric):
    """An example is won if more of its repeats were won than lost."""

    def __init__(self) -> None:
        self.outcomes = {"wins": 0, "losses": 0, "ties": 0}
        self.judged = self.consistent = 0

    def add(self, key: str, repeats: Sequence[Result]) -> None:
        facts = [result.facts for result in repeats if is_pairwise(result)]
        if facts:
            lead = sum({"win": 1, "loss": -1}.get(fact["pairwise"], 0) for fact in facts)
            self.outcomes["wins" if lead > 0 else "losses" if lead < 0 else "ties"] += 1
            self.judged += len(facts)
            self.consistent += sum(bool(fact.get("consistent")) for fact in facts)

    def summary(self) -> JsonObject:
        p_value = sign_test(self.outcomes["wins"], self.outcomes["losses"])
        return {"pairwise": self.outcomes | {"consistent": self.consistent / self.judged, "p_value": p_value}}


def is_pairwise(result: Result) -> bool:
    return isinstance(result.facts, dict) and "pairwise" in result.facts


class Corpus(Metric):
    """A corpus score comes from summed n-gram counts. Over a part of the corpus it would mislead, so it is null."""

    def __init__(self, score_of: Callable[[list[int]], float]) -> None:
        self.score_of = score_of
        self.sums: list[int] = []
        self.whole = True

    def add(self, key: str, repeats: Sequence[Result]) -> None:
        for result in repeats:
            if result.facts is None:
                self.whole = False
            else:
                self.sums = list(map(add, self.sums, result.facts, strict=True)) if self.sums else result.facts

    def summary(self) -> JsonObject:
        return {"corpus_score": self.score_of(self.sums) if self.whole and self.sums else None}


class Classification(Metric):
    """Facts give the expected `label`, its code as `expected`, and the answer's code as `got`."""

    def __init__(self, labels: dict[str, str]) -> None:
        self.labels = labels
        self.cells: Counter[tuple[str, str | None]] = Counter()

    def add(self, key: str, repeats: Sequence[Result]) -> None:
        for result in repeats:
            if result.facts and result.status not in UNDECIDED and len(self.cells) < _MOST_CELLS:
                self.labels.setdefault(result.facts["expected"], result.facts["label"])
                self.cells[result.facts["expected"], result.facts["got"]] += 1

    def summary(self) -> JsonObject:
        if not 0 < len(self.cells) < _MOST_CELLS:
            return {}
        cells: Counter[tuple[str | None, str | None]] = Counter()
        for (expected, got), count in self.cells.items():
            cells[expected, got if got in self.labels else None] += count
        confusion, codes = Confusion(cells), sorted(self.labels, key=self.labels.__getitem__)
        rows: list[JsonObject] = [
            {
                "label": self.labels[code],
                "support": confusion.true[code],
                "precision": confusion.precision(code),
                "recall": confusion.recall(code),
                "f1": confusion.f1(code),
            }
            for code in codes
        ]
        used = [row for row in rows if row["f1"] is not None]
        macro = {name: sum(row[name] or 0 for row in used) / len(used) for name in ("precision", "recall", "f1")}
        shown = len(codes) <= MOST_LABELS_SHOWN
        matrix = confusion.matrix(codes, [*codes, None]) if shown else None
        return {"classification": {"macro": macro, "labels": rows if shown else None, "confusion_matrix": matrix}}
