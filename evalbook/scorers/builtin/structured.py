"""Scorers for outputs that should be JSON."""

import re
from dataclasses import dataclass
from functools import cached_property

from marshmallow import fields
lazy from jsonschema.protocols import Validator

from evalbook.rules.values import Json, JsonObject, excerpt, json_equal, parse
from evalbook.scorers.base import NO_EXPECTED, Sample, Score, Scorer, scorer, setting
lazy from evalbook.scorers.schema_validator import build_validator

_FENCE = re.compile(r"```(?:json)?(.*)```", re.DOTALL | re.IGNORECASE)


def read_json(value: Json, *, allow_fence: bool = False) -> Json:
    """Text parsed as JSON, and any other value as it is. Raises ValueError."""
    if not isinstance(value, str):
        return value
    fenced = _FENCE.fullmatch(value.strip()) if allow_fence else None
    return parse(fenced[1] if fenced else value)


def _not_json(error: ValueError) -> str:
    return f"The output is not JSON: {error}."


@dataclass(frozen=True)
class _JsonScorer(Scorer):
    allow_fence: bool = setting(fields.Boolean(), "Accept JSON in a Markdown code fence.", default=False)


@scorer("json_valid", version=1)
@dataclass(frozen=True)
class JsonValid(_JsonScorer):
    """Passes when the output is valid JSON."""

    def score(self, sample: Sample) -> Score:
        try:
            read_json(sample.output, allow_fence=self.allow_fence)
        except ValueError as error:
            return Score.failed(_not_json(error))
        return Score.passed()

    def describe_pass(self, sample: Sample) -> str:
        return "The output is valid JSON"


@scorer("json_equal", version=1)
@dataclass(frozen=True)
class JsonEqual(_JsonScorer):
    """Passes when the output is the expected JSON, whatever its spacing and order of keys."""

    def score(self, sample: Sample) -> Score:
        if sample.expected is None:
            return NO_EXPECTED
        try:
            wanted = read_json(sample.expected)
        except ValueError as error:
            return Score.unsupported(f"The expected value is not JSON: {error}.")
        try:
            got = read_json(sample.output, allow_fence=self.allow_fence)
        except ValueError as error:
            return Score.unreadable(_not_json(error))
        difference = _difference(wanted, got)
        return Score.passed() if difference is None else Score.failed(f"At ${difference}.")


def _difference(wanted: Json, got: Json) -> str | None:
    """The path to the first place where two values differ, and how they do."""
    if isinstance(wanted, dict) and isinstance(got, dict):
        for key in wanted | got:
            if key not in got or key not in wanted:
                return f", the key {excerpt(key)} is {'extra' if key in got else 'absent'}"
            if inner := _difference(wanted[key], got[key]):
                return f".{key}{inner}"
    elif isinstance(wanted, list) and isinstance(got, list) and len(wanted) == len(got):
        for index, item in enumerate(wanted):
            if inner := _difference(item, got[index]):
                return f"[{index}]{inner}"
    elif not json_equal(wanted, got):
        return f", expected {excerpt(wanted)}, got {excerpt(got)}"
    return None


@scorer("json_schema", version=1)
@dataclass(frozen=True)
class JsonSchema(_JsonScorer):
    """Passes when the output is JSON that fits a JSON Schema."""

    schema: JsonObject = setting(fields.Dict(required=True), "A JSON Schema. It may refer only to itself.")

    def __post_init__(self) -> None:
        self._validator  # noqa: B018 (building it is what finds a faulty schema)

    @cached_property
    def _validator(self) -> Validator:
        return build_validator(self.schema)

    def always_passes(self) -> bool:
        """Every JSON output would pass, which json_valid says more honestly."""
        return not self.schema.keys() & self._validator.VALIDATORS.keys()

    def score(self, sample: Sample) -> Score:
        try:
            got = read_json(sample.output, allow_fence=self.allow_fence)
        except ValueError as error:
            return Score.unreadable(_not_json(error))
        problem = next(self._validator.iter_errors(got), None)
        if problem is None:
            return Score.passed()
        message = problem.message if len(problem.message) < 200 else f"…{problem.message[-200:]}"
        return Score.failed(f"At {problem.json_path}, {message}.")
