"""The parts of the API's answers that the client's callers read. /api/v1/openapi.json has the rest."""

from typing import NotRequired, TypedDict

from evalbook.rules.values import Json, JsonObject


class Dataset(TypedDict):
    id: int
    name: str
    version: int
    examples: int
    outputs: int
    notes: NotRequired[list[str]]


class SuiteName(TypedDict):
    id: int
    name: str
    version: int


class Suite(SuiteName):
    active_version: int
    dataset: Dataset | None
    checks: list[JsonObject]


class Progress(TypedDict):
    done: int
    total: int
    failed: int
    undecided: int


class Evaluation(TypedDict):
    id: int
    project_id: int
    status: str
    verdict: str | None
    progress: Progress
    suite: SuiteName
    notes: list[str]


class Result(TypedDict):
    check: str
    status: str
    score: float | None
    reason: str | None


class Case(TypedDict):
    example_id: str
    repeat: int
    output: Json
    results: list[Result]


class Report(TypedDict):
    id: int
    status: str
    digest: str
    signature: JsonObject
    body: JsonObject
