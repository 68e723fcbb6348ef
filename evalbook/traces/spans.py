"""A span as every door hands it in, and the part of it that holds no bodies."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from evalbook.rules.values import Json, JsonObject
from evalbook.traces.models import LATEST_NS

KINDS = ("run", "agent", "chain", "llm", "embedding", "tool", "retriever", "guardrail", "evaluator", "other")
STATUSES = ("unset", "ok", "error")
MAX_ID_CHARACTERS = 200
# Before decompression and after it.
MAX_DELIVERY_BYTES = 64_000_000
_HEX_ID = re.compile("[0-9a-fA-F]{16}|[0-9a-fA-F]{32}")


class Malformed(Exception):
    """Why one span is refused. The message is stored, so it never quotes the span."""


@dataclass(slots=True)
class Span:
    """`content` is what the capture policy works on.

    It has `name` and `attributes`, and may have `resource`, `events`, `links`, `status_message`, `input`
    and `output`.
    """

    trace_id: str
    span_id: str
    parent_span_id: str | None
    status: str
    started_ns: int
    ended_ns: int
    content: JsonObject

    def __post_init__(self) -> None:
        if not 0 < self.started_ns <= LATEST_NS or not 0 <= self.ended_ns <= LATEST_NS:
            raise Malformed("its start time is missing, or a time is out of range")
        # A clock that was set back is no reason to lose a span.
        self.ended_ns = max(self.ended_ns, self.started_ns)


class Outline(NamedTuple):
    span_id: str
    parent_span_id: str | None
    name: str
    kind: str
    status: str
    purpose: str | None
    started_ns: int
    ended_ns: int
    model: str | None
    input_tokens: int | None
    output_tokens: int | None
    cached_tokens: int | None
    reasoning_tokens: int | None
    cost_usd: float | None


def read_each(items: Iterable[Any], read: Callable[..., Span], *shared: Any) -> Iterator[Span | Malformed]:
    """A malformed span does not cost the others their place."""
    for item in items:
        try:
            yield read(item, *shared)
        except Malformed as problem:
            yield problem
        except AttributeError, KeyError, TypeError, ValueError, OverflowError, RecursionError:
            yield Malformed("one of its fields is missing or has the wrong type")


def is_id(value: Json) -> bool:
    return isinstance(value, str) and 0 < len(value) <= MAX_ID_CHARACTERS and value.isprintable()


def normal_id(text: str) -> str:
    """Hexadecimal ids are the same in either case."""
    return text.lower() if _HEX_ID.fullmatch(text) else text
