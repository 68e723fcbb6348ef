"""The parts of the API's answers that the client's callers read. /api/v1/openapi.json has the rest."""

from typing import NotRequired, Required, TypedDict

from evalbook.rules.values import Json, JsonObject


class Dataset(TypedDict):
    id: int
    name: str
    version: int
    examples: int
    outputs: int
    digest: str
    notes: NotRequired[list[str]]


class SuiteName(TypedDict):
    id: int
    name: str
    version: int


class Suite(SuiteName):
    active_version: int
    digest: str
    modes: list[str]
    dataset: Dataset | None
    checks: list[JsonObject]


class Progress(TypedDict):
    done: int
    total: int
    passed: int
    failed: int
    undecided: int


class Evaluation(TypedDict):
    id: int
    project_id: int
    status: str
    mode: str
    execution_mode: str
    verdict: str | None
    label: str | None
    subject: JsonObject
    repeats: int
    accepts_outputs: bool
    progress: Progress
    suite: SuiteName
    notes: list[str]


class Result(TypedDict):
    check: str
    status: str
    score: float | None
    assurance: str
    reason: str | None
    detail: Json


class Case(TypedDict):
    example_id: str
    repeat: int
    kind: str
    state: str
    input: Json
    expected: Json
    metadata: JsonObject
    output: Json
    output_metadata: Json
    latency_ms: float | None
    usage: Json
    cost_usd: float | None
    results: list[Result]


class Change(TypedDict):
    example_id: str
    change: str
    case: Case


class Example(TypedDict, total=False):
    id: str
    input: Json
    expected: Json
    metadata: JsonObject
    checks: list[JsonObject]


class Output(TypedDict, total=False):
    """It needs `example_id`, and one of `output`, `error` and `trace_id`."""

    example_id: Required[str]
    repeat: int
    output: Json
    error: str
    trace_id: str
    output_metadata: Json
    latency_ms: float | None
    usage: Json
    cost_usd: float | None


class Baseline(TypedDict):
    reference: str
    suite_name: str
    report_digest: str


class Target(TypedDict):
    """A binding or a model connection, which has its other settings too, less its secrets."""

    id: int
    name: str
    concurrency: int


class ExperimentVariant(TypedDict):
    name: str
    evaluation_id: int


class Experiment(TypedDict):
    id: int
    status: str
    mode: str
    execution_mode: str
    variants: list[ExperimentVariant]
    comparisons: list[JsonObject]


class Trace(TypedDict):
    trace_id: str
    spans: list[JsonObject]
    usage: JsonObject


class Report(TypedDict):
    id: int
    status: str
    digest: str
    signature: JsonObject
    body: JsonObject
