"""What a scorer is: its settings and one method."""

import dataclasses
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar, Literal, NamedTuple

from marshmallow import Schema, ValidationError, fields

from evalbook.rules.refusal import suggest
from evalbook.rules.validation import StrictSchema
from evalbook.rules.values import Json, JsonObject
from evalbook.scorers.metrics import Metric

# Sums and squares of such scores stay finite.
LARGEST_SCORE = 1e100


class Score(NamedTuple):
    """A scorer's answer. "Cannot tell" is a status of its own, never a zero or a pass."""

    status: str
    value: float | None = None
    reason: str | None = None
    facts: Json = None
    detail: Json = None
    negatable: bool = True

    @staticmethod
    def passed(value: float = 1.0) -> Score:
        return Score("pass", value)

    @staticmethod
    def failed(reason: str, value: float = 0.0) -> Score:
        return Score("fail", value, reason)

    @staticmethod
    def unreadable(reason: str, value: float | None = 0.0) -> Score:
        """The output holds nothing to judge. That fails under `negate` too."""
        return Score("fail", value, reason, negatable=False)

    @staticmethod
    def unsupported(reason: str) -> Score:
        return Score("unsupported", None, reason)

    @staticmethod
    def error(reason: str) -> Score:
        return Score("error", None, reason)


NO_EXPECTED = Score.unsupported("This example has no expected value to compare with.")


@dataclass(slots=True)
class Sample:
    """One case as a scorer sees it. With a `problem`, no output was obtained."""

    kind: str = "example"
    input: Json = None
    expected: Json = None
    metadata: JsonObject = dataclasses.field(default_factory=dict)
    checks: Sequence[JsonObject] = ()
    output: Json = None
    output_metadata: Json = None
    latency_ms: float | None = None
    usage: Json = None
    cost_usd: float | None = None
    assurance: str = "reported"
    problem: Score | None = None
    # For an output read from a trace: `trace_id`; `redacted`, the places that redaction changed, such as
    # ["output", "email"]; `withheld_from_judges`, a reason; and in a replay its `input` and `metadata`.
    source: JsonObject = dataclasses.field(default_factory=dict)
    # A commit under a suite with no dataset is what every check is about, whatever its scope.
    takes_every_check: bool = False


class Scorer:
    """A frozen dataclass of `setting`s. Its docstring's first line is what forms and docs show."""

    name: ClassVar[str]
    version: ClassVar[int]
    # A graded score is a measurement, which `negate` leaves as it is; the others are 1 or 0.
    graded: ClassVar[bool] = False
    # The score of an output in which the selector finds nothing, where the scale has an end.
    worst_score: ClassVar[float | None] = None
    # The fields of Sample that it looks at, besides `expected`.
    reads: ClassVar[tuple[str, ...]] = ("output",)
    # Only a `worker` scorer has `score`, and only its results can be repeated by `verify`.
    runs_in: ClassVar[Literal["worker", "model", "runner"]] = "worker"

    @property
    def needs_admin(self) -> bool:
        """It spends money or executes code."""
        return self.runs_in != "worker"

    @property
    def direction(self) -> int:
        """1 where a higher score is better and -1 where a lower is. With 0, runs are compared by pass and fail."""
        return int(self.graded)

    def metric(self) -> Metric | None:
        """A fresh collector of this scorer's `facts`, for the report."""
        return None

    def facts_without_output(self, sample: Sample) -> Json:
        """The facts of a sample in which the selector found nothing, so that its metric still counts it."""
        return None

    def score(self, sample: Sample) -> Score:
        return Score.unsupported(f"A {self.name} check needs a {self.runs_in}, so it runs only in an evaluation.")

    def config(self) -> JsonObject:
        """The settings that differ from their defaults."""
        declared = dataclasses.fields(self)  # type: ignore[arg-type]
        return {item.name: value for item in declared if (value := getattr(self, item.name)) != item.default}

    def always_passes(self) -> bool:
        """Whether these settings accept any output."""
        return False

    def when_negated(self) -> Scorer:
        """The scorer whose judgement a negated check swaps."""
        return self

    def describe_pass(self, sample: Sample) -> str:
        """Why the sample passed, for a check that negates this scorer. No full stop."""
        return f"The output passes {self.name}"


SCORERS: dict[str, type[Scorer]] = {}


def scorer[ScorerClass: type[Scorer]](name: str, *, version: int) -> Callable[[ScorerClass], ScorerClass]:
    """Register a scorer. Raise `version` whenever a released one would score any sample differently."""

    def register(scorer_class: ScorerClass) -> ScorerClass:
        scorer_class.name, scorer_class.version = name, version
        SCORERS[name] = scorer_class
        return scorer_class

    return register


def setting(field: fields.Field[Any], description: str, *, default: Any = None) -> Any:
    """Declare a setting once, for validation, the suite form and the OpenAPI document."""
    field.metadata = {**field.metadata, "description": description}
    if not field.required:
        field.load_default, field.allow_none = default, default is None
    return dataclasses.field(default=default, metadata={"field": field})


@cache
def settings_schema(name: str) -> Schema:
    declared = dataclasses.fields(SCORERS[name])  # type: ignore[arg-type]
    return StrictSchema.from_dict({item.name: item.metadata["field"] for item in declared})()


def build_scorer(name: str, config: JsonObject) -> Scorer:
    """A ValidationError names the field at fault, under `scorer` or `config`."""
    if name not in SCORERS:
        raise ValidationError({"scorer": [f"There is no scorer “{name}”. {suggest(name, SCORERS)}"]})
    try:
        return SCORERS[name](**settings_schema(name).load(config))
    except ValidationError as error:
        raise ValidationError(
            {"config": error.messages if error.field_name == "_schema" else {error.field_name: error.messages}}
        ) from None
