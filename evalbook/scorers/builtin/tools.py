"""Scorers of an agent's tool calls."""

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cache

from marshmallow import ValidationError, fields

from evalbook.rules.validation import within_limits
from evalbook.rules.values import Json, JsonObject, excerpt, json_key
from evalbook.scorers.base import NO_EXPECTED, Sample, Score, Scorer, scorer, setting
from evalbook.scorers.settings import Text, Texts, one_of
from evalbook.scorers.tool_calls import ToolCall, calls_made, calls_wanted

_UNKNOWN = Score.unsupported("The tool calls are not known: neither the output nor its metadata lists them.")
_NOTHING_WANTED = Score.unsupported("The expected value names no tool call.")


def _names(calls: list[ToolCall]) -> str:
    return excerpt(", ".join(call.name for call in calls), width=200) if calls else "no tool"


def _named(tools: list[str] | None) -> list[ToolCall]:
    return [ToolCall(name, None) for name in tools or ()]


class _ToolScorer(Scorer):
    # The metadata comes first, since a reply that only calls tools has a null output.
    reads = ("output_metadata", "output")

    def _configured(self) -> list[ToolCall]:
        raise NotImplementedError

    def _compare(self, made: list[ToolCall], wanted: list[ToolCall]) -> Score:
        raise NotImplementedError

    def score(self, sample: Sample) -> Score:
        if (made := calls_made(sample)) is None:
            return _UNKNOWN
        wanted = self._configured() or calls_wanted(sample.expected)
        if wanted is None:
            return NO_EXPECTED if sample.expected is None else _NOTHING_WANTED
        return self._compare(made, wanted)

    def describe_pass(self, sample: Sample) -> str:
        return f"The output calls {_names(calls_made(sample) or [])}"


@scorer("tool_used", version=1)
@dataclass(frozen=True)
class ToolUsed(_ToolScorer):
    """Passes when a tool was called, or several."""

    tools: list[str] | None = setting(Texts(), "The tools' names. By default, those of the expected value.")
    match: str | None = setting(one_of("all", "any"), "How many must be called: all, or under negate any.")

    def _configured(self) -> list[ToolCall]:
        return _named(self.tools)

    def _compare(self, made: list[ToolCall], wanted: list[ToolCall]) -> Score:
        if not wanted:
            return _NOTHING_WANTED
        called = {call.name for call in made}
        absent = [call for call in wanted if call.name not in called]
        if not absent or (self.match == "any" and len(absent) < len(wanted)):
            return Score.passed()
        return Score.failed(f"Expected a call of {_names(absent)}; the output calls {_names(made)}.")

    def when_negated(self) -> Scorer:
        return replace(self, match=self.match or "any")


@scorer("tool_order", version=1)
@dataclass(frozen=True)
class ToolOrder(_ToolScorer):
    """Passes when tools were called in this order."""

    tools: list[str] | None = setting(Texts(), "The tools' names in order. By default, those of the expected value.")
    exact: bool = setting(fields.Boolean(), "Allow no other call before, between or after.", default=False)

    def _configured(self) -> list[ToolCall]:
        return _named(self.tools)

    def _compare(self, made: list[ToolCall], wanted: list[ToolCall]) -> Score:
        if not (wanted or self.exact):
            return _NOTHING_WANTED
        remaining = (call.name for call in made)
        if all(call.name in remaining for call in wanted) and not (self.exact and len(made) > len(wanted)):
            return Score.passed()
        return Score.failed(f"Expected {_names(wanted)} in that order; the output calls {_names(made)}.")


@scorer("tool_arguments", version=1)
@dataclass(frozen=True)
class ToolArguments(_ToolScorer):
    """Passes when a tool was called with these arguments."""

    tool: str | None = setting(Text(), "The tool's name. By default, every call of the expected value is needed.")
    arguments: JsonObject | None = setting(fields.Dict(validate=within_limits), "The arguments that it must be given.")
    exact: bool = setting(fields.Boolean(), "Allow no other argument.", default=False)

    def __post_init__(self) -> None:
        if (self.tool is None) != (self.arguments is None):
            raise ValidationError("Set both tool and arguments, or neither.", "arguments" if self.tool else "tool")

    def _configured(self) -> list[ToolCall]:
        return [ToolCall(self.tool, self.arguments)] if self.tool else []

    def _keys(self, given: list[Json], names: frozenset[str]) -> set[Hashable]:
        """What each call gave for the arguments that count."""
        return {
            json_key(one if self.exact else {name: one[name] for name in names if name in one})
            for one in given
            if isinstance(one, dict)
        }

    def _compare(self, made: list[ToolCall], wanted: list[ToolCall]) -> Score:
        if not wanted or not all(isinstance(call.arguments, dict) for call in wanted):
            return Score.unsupported("The expected value holds no tool call with arguments.")
        outcome, given_to = Score.passed(), defaultdict(list)
        for call in made:
            given_to[call.name].append(call.arguments)
        unrecorded = {call.name for call in made if call.arguments is None}
        keys_of = cache(lambda name, names: self._keys(given_to[name], names))
        for name, arguments in wanted:
            given = given_to[name]
            if json_key(arguments) in keys_of(name, frozenset(arguments)):
                continue
            if name in unrecorded:
                outcome = Score.unsupported(f"The arguments of {excerpt(name)} were not recorded.")
                continue
            got = f"got {excerpt(given[-1], width=200)}" if given else "but it was not called"
            judged = Score.failed if all(isinstance(candidate, dict) for candidate in given) else Score.unreadable
            return judged(f"Expected {excerpt(name)} with {excerpt(arguments, width=200)}, {got}.")
        return outcome
