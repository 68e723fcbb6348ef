"""What clustering takes and gives."""

from dataclasses import dataclass, field
from functools import cached_property
from hashlib import sha256

from evalbook.proposals.likeness import Words, words_of
from evalbook.rules.values import encode


@dataclass
class Failure:
    """A result that did not pass. Its texts are only the beginnings of the stored ones."""

    check: str
    status: str
    # The example's or the trace's id.
    key: str
    reason: str = ""
    input: str = ""
    output: str | None = None
    # Whether a judge, a command or a target wrote the reason, rather than a built-in scorer.
    is_prose: bool = False
    from_trace: bool = False
    # Its place in the trend.
    period: int = 0
    evaluation_id: int | None = None
    case_id: int | None = None

    @cached_property
    def input_words(self) -> Words:
        return words_of(self.input)


@dataclass(frozen=True)
class Trend:
    # One of new, rising, steady, falling, gone and unknown.
    direction: str = "unknown"
    sentence: str = "There is nothing earlier to compare with."
    # Oldest first: each period's name, and the failures in it.
    points: list[tuple[str, int]] = field(default_factory=list)


@dataclass
class Cluster:
    label: str
    # The most typical first.
    failures: list[Failure]
    # Set where the label is EvalBook's own words and quotes nothing.
    symptom: str | None = None
    # Words that its inputs have far more often than other failures' inputs.
    topics: list[str] = field(default_factory=list)
    # An estimate where only a sample of the failures was read.
    size: int = 0
    trend: Trend = field(default_factory=Trend)

    @property
    def check(self) -> str:
        return self.failures[0].check

    @property
    def status(self) -> str:
        return self.failures[0].status

    @cached_property
    def key(self) -> str:
        return sha256(encode([self.check, self.status, self.label]).encode()).hexdigest()[:12]

    @cached_property
    def examples(self) -> list[Failure]:
        """One failure for each example or trace."""
        first: dict[str, Failure] = {}
        for failure in self.failures:
            first.setdefault(failure.key, failure)
        return list(first.values())

    @property
    def typical(self) -> list[Failure]:
        return self.examples[:3]
