"""What this process calls for each case of `evaluate`: the target, then the checks that are functions."""

import inspect
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from functools import wraps
from typing import Any

from evalbook.client.shapes import Example
from evalbook.library.function_checks import CheckFunction
from evalbook.library.own_targets import OPTIONAL_ARGUMENTS, OwnFunction, signature_of
from evalbook.library.python_values import as_json
from evalbook.rules.refusal import invalid_field
from evalbook.rules.values import Json, JsonObject
from evalbook.scorers.base import Sample
from evalbook.scorers.builtin.function import ANSWERS_KEY
from evalbook.scorers.checks import Check
from evalbook.targets.endpoints import Answer


def returning_json(target: Callable[..., Any]) -> Callable[..., Any]:
    """Refuses a target that no case could call."""
    if not callable(target):
        raise invalid_field("target", f"Give a function, not {type(target).__name__}.")
    # Some built-in functions have no signature.
    with suppress(ValueError):
        signature = signature_of(target)
        named = {name: None for name in list(signature.parameters)[1:] if name in OPTIONAL_ARGUMENTS}
        try:
            signature.bind(None, **named)
        except TypeError as error:
            problem = f"It gets the input, and may name metadata, example_id and repeat, but: {error}."
            raise invalid_field("target", problem) from None

    async def awaited(output: Awaitable[Any]) -> Json:
        return as_json(await output)

    @wraps(target, updated=())
    def call(*arguments: Any, **named: Any) -> Any:
        output = target(*arguments, **named)
        return awaited(output) if inspect.isawaitable(output) else as_json(output)

    return call


class CheckedFunction(OwnFunction):
    """Gets each output from the target or, with none, from its example, and adds what the checks say of it."""

    def __init__(
        self,
        target: Callable[..., Any] | None,
        concurrency: int,
        examples: list[Example],
        checks: list[tuple[Check, CheckFunction]],
    ) -> None:
        super().__init__(target or str, concurrency)
        self._has_target, self._checks = target is not None, checks
        self._examples: dict[str, Any] = {example["id"]: example for example in examples}
        repeats = {output["repeat"] for example in self._examples.values() for output in example.get("outputs", ())}
        self._shift = int(0 in repeats)
        self._repeats: int = max(repeats, default=1) + self._shift

    def repeats_for_data(self, asked: int | None) -> int:
        """Fewer than the data has would leave outputs unchecked."""
        if asked and asked < self._repeats:
            raise invalid_field("repeats", f"This is {asked}, but the data has {self._repeats} repeats.")
        return asked or self._repeats

    def answer(self, variables: JsonObject) -> Answer:
        example = self._examples[variables["example_id"]]
        answer = super().answer(variables) if self._has_target else Answer(self._stored(example, variables["repeat"]))
        if answer.error:
            return answer
        sample = Sample("example", example["input"], example["expected"], example["metadata"], output=answer.output)
        answers = {
            check.definition["config"]["key"]: function.answer(selected)
            for check, function in self._checks
            if check.rule and check.applies_to(sample) and isinstance(selected := check.rule.select(sample), Sample)
        }
        return replace(answer, output_metadata={ANSWERS_KEY: answers})

    def _stored(self, example: JsonObject, repeat: int) -> Json:
        return next(
            (one["output"] for one in example.get("outputs", ()) if one["repeat"] + self._shift == repeat), None
        )
