"""Targets that this process calls itself, with no database: an HTTP endpoint or a Python function."""

import asyncio
import inspect
import sys
import threading
import time
from annotationlib import Format
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import cache, reduce
from importlib import import_module
from pathlib import Path
from typing import Any

from evalbook.platform.addresses import split_url
from evalbook.rules.refusal import invalid_field
from evalbook.rules.validation import load
from evalbook.rules.values import JsonObject, decode, encode, encode_within_limits
from evalbook.targets.bindings import BindingEndpoint
from evalbook.targets.endpoints import Answer, Call, Endpoint
from evalbook.targets.schemas import BindingSchema
from evalbook.targets.secrets import Scrubber, hide_query

OPTIONAL_ARGUMENTS = ("metadata", "example_id", "repeat")
_LONGEST_ERROR = 2_000
_starting_loop = threading.Lock()


class OwnBinding(BindingEndpoint):
    """Its settings and secrets are never stored, and it may reach any host, as its user may."""

    def __init__(self, given: JsonObject) -> None:
        self.settings = settings = load(BindingSchema(), given | {"name": "target"})
        self.url, self.key, self.title = settings["url"], "target", "the target"
        try:
            split_url(self.url)
        except ValueError as error:
            raise invalid_field("url", str(error)) from None
        query = hide_query(self.url, {}, "url")[1]
        self.scrub = Scrubber({"headers": settings["headers"], "query": query, "api_key": None})
        self._headers = {name.title(): value for name, value in settings["headers"].items()}
        self._allow_hosts = ("*",)


def signature_of(function: Callable[..., Any]) -> inspect.Signature:
    """Its annotations may name types that only a type checker imports."""
    return inspect.signature(function, annotation_format=Format.FORWARDREF)


class OwnFunction(Endpoint):
    """It gets the input, and those of `metadata`, `example_id` and `repeat` that it names. Never the expected value."""

    def __init__(self, function: Callable[..., Any], concurrency: int) -> None:
        self._function, self.settings = function, {"concurrency": concurrency}
        self.key, self.title = "function", "the function"
        self._wanted: list[str] = []
        # Some built-in functions have no signature.
        with suppress(ValueError):
            later = list(signature_of(function).parameters)[1:]
            self._wanted = [name for name in OPTIONAL_ARGUMENTS if name in later]

    def call_for(self, variables: JsonObject, request_id: str) -> Call:
        return Call(self, encode(variables).encode(), request_id)

    def attempt(self, call: Call) -> Answer:
        return self.answer(decode(call.body.decode()))

    def answer(self, variables: JsonObject) -> Answer:
        started = time.perf_counter()
        try:
            output = awaited(self._function(variables["input"], **{name: variables[name] for name in self._wanted}))
        except BaseException as error:  # Even sys.exit() ends only this case.
            return Answer(error=f"The function raised {describe_exception(error)}")
        latency_ms = round((time.perf_counter() - started) * 1000, 3)
        try:
            # A copy, since the function may go on changing what it returned.
            return Answer(decode(encode_within_limits(output)), latency_ms=latency_ms)
        except (TypeError, ValueError) as error:
            return Answer(error=f"What the function returned cannot be kept as JSON: {error}.")


OwnTarget = OwnBinding | OwnFunction


def awaited(returned: Any) -> Any:
    """What a plain function returned, or what an async one comes to."""
    if not inspect.isawaitable(returned):
        return returned
    with _starting_loop:
        loop = _event_loop()
    value, raised = asyncio.run_coroutine_threadsafe(_settled(returned), loop).result()
    if raised is not None:
        raise raised
    return value


async def _settled(awaitable: Awaitable[Any]) -> tuple[Any, BaseException | None]:
    """Left to itself, a SystemExit would stop the loop that all calls share."""
    try:
        return await awaitable, None
    except BaseException as error:
        return None, error


@cache
def _event_loop() -> asyncio.AbstractEventLoop:
    """One for the whole process, as async clients expect, and apart from any that the caller is running in."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop


def describe_exception(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}".removesuffix(": ")[:_LONGEST_ERROR]


def import_function(reference: str, folder: Path, field: str) -> Callable[..., Any]:
    """`module:function`, looked for beside the suite file, then in the working folder, then among packages."""
    module, _, name = reference.partition(":")
    sys.path[:0] = [str(folder.absolute()), str(Path.cwd())]
    try:
        function: Any = reduce(getattr, name.split("."), import_module(module))
    except (Exception, SystemExit) as error:  # A script's sys.exit(0) must not become the run's exit code.
        raise invalid_field(field, f"Importing {reference} raised {describe_exception(error)}") from None
    if not callable(function):
        raise invalid_field(field, f"{reference} is not a function.")
    found: Callable[..., Any] = function
    return found
