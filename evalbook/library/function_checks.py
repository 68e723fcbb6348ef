"""The checks given to `evaluate`: built-in ones, and functions that this process calls."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

from evalbook.library.fingerprint import fingerprint
from evalbook.library.own_targets import awaited, describe_exception, signature_of
from evalbook.library.python_values import as_json
from evalbook.rules.refusal import invalid_field
from evalbook.rules.values import Json, JsonObject
from evalbook.scorers.base import Sample

ARGUMENTS = ("output", "expected", "input", "metadata")
_LONGEST_REASON = 2_000


class CheckFunction:
    def __init__(self, function: Callable[..., Any], field: str) -> None:
        self._function, listed = function, ", ".join(ARGUMENTS)
        try:
            parameters = signature_of(function).parameters
        except TypeError, ValueError:
            raise invalid_field(field, f"This must be a function that names its arguments, from: {listed}.") from None
        self._names = [name for name in ARGUMENTS if name in parameters]
        for name, parameter in parameters.items():
            if parameter.kind is parameter.VAR_KEYWORD:
                self._names = list(ARGUMENTS)
            elif parameter.kind is parameter.POSITIONAL_ONLY:
                raise invalid_field(field, f"Arguments are passed by name, and “{name}” cannot be.")
            elif name not in ARGUMENTS and parameter.default is parameter.empty:
                raise invalid_field(field, f"The function takes “{name}”. It can be given: {listed}.")
        if "output" not in self._names:
            raise invalid_field(field, "The function must take “output”, or it would check nothing.")
        self._needs_expected = "expected" in parameters and parameters["expected"].default is inspect.Parameter.empty

    def answer(self, sample: Sample) -> JsonObject:
        """What it said, in the form that the `function` scorer judges."""
        if self._needs_expected and sample.expected is None:
            return {"needs_expected": True}
        try:
            returned = awaited(self._function(**{name: _own_copy(getattr(sample, name)) for name in self._names}))
        except BaseException as error:  # Even sys.exit() ends only this case.
            return {"error": f"The function raised {describe_exception(error)}"}
        return _read_answer(returned)


def _own_copy(value: Json) -> Json:
    """So that a function that changes it changes nothing that is stored or that others see."""
    return as_json(value) if isinstance(value, dict | list) else value


def _read_answer(returned: Any) -> JsonObject:
    if type(returned) is bool:
        return {"value": returned}
    has_reason = isinstance(returned, tuple) and len(returned) == 2 and isinstance(returned[1], str | None)
    given, reason = returned if has_reason else (returned, None)
    try:
        value = as_json(given)
    except ValueError:
        value = None
    if isinstance(value, int | float):
        return {"value": value, "reason": reason and reason[:_LONGEST_REASON]}
    shown = repr(given)[:80] if isinstance(given, str | float | None) else f"a {type(given).__name__}"
    return {"error": f"The function returned {shown}. Return a bool or a score, alone or as (answer, reason)."}


def read_checks(checks: Any) -> tuple[list[JsonObject], dict[str, CheckFunction]]:
    """Their definitions as a suite has them, and the functions by the key in their definition."""
    if not isinstance(checks, list | tuple):
        raise invalid_field("checks", "Give a list of scorers' names, dicts and functions.")
    definitions, functions = [], {}
    for number, given in enumerate(checks):
        field = f"checks.{number}"
        if not (isinstance(given, str | Mapping) or callable(given)):
            raise invalid_field(field, f"Give a scorer's name, a dict or a function, not {type(given).__name__}.")
        check: JsonObject = (
            dict(given) if isinstance(given, Mapping) else {"scorer" if isinstance(given, str) else "function": given}
        )
        if "function" in check:
            function = check.pop("function")
            called = CheckFunction(function, field)
            name = getattr(getattr(function, "func", function), "__name__", type(function).__name__)
            key = str(check.setdefault("id", name if name.isidentifier() else f"check_{number + 1}"))
            functions[key] = called
            _define(check, function, key, field)
        try:
            definitions.append(as_json({"id": check.get("scorer")} | check if "scorer" in check else check))
        except ValueError as error:
            raise invalid_field(field, f"This cannot be kept, because {error}.") from None
    return definitions, functions


def _define(check: JsonObject, function: Callable[..., Any], key: str, field: str) -> None:
    for name in ("scorer", "config", "per_example", "scope"):
        if name in check:
            raise invalid_field(f"{field}.{name}", "This does not go with a function.")
    version = check.pop("version", None)
    config = {"key": key, "fingerprint": fingerprint(function) if version is None else f"version {version}"}
    if "threshold" in check:
        config["threshold"] = check.pop("threshold")
    check.update(scorer="function", config=config)
