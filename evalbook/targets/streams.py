"""Reading a streamed reply: server-sent events or lines of JSON."""

import re
from collections.abc import Iterator

from evalbook.rules.values import Json, JsonObject, parse
from evalbook.scorers.selectors import NOTHING, find_path

# Not `splitlines`, which also breaks at characters that JSON text may hold.
_LINE_END = re.compile(r"\r\n|\r|\n")
_CUT_SHORT = "The stream was cut short"


class BadReply(Exception):
    """The reply holds no output. The message quotes nothing from it."""


def _sse_events(text: str) -> Iterator[tuple[str, str]]:
    name = ""
    data: list[str] = []
    *lines, unended = _LINE_END.split(text)
    for line in [*lines, unended, ""]:
        field, _, value = line.partition(":")
        if not line and (name or data):
            yield name, "\n".join(data)
            name, data = "", []
        elif field == "data":
            data.append(value.removeprefix(" "))
        elif field == "event":
            name = value.strip()


def _events(text: str, stream: JsonObject) -> Iterator[Json]:
    done = stream["done"]
    lines = (("", line) for line in _LINE_END.split(text) if line.strip())
    for name, data in _sse_events(text) if stream["format"] == "sse" else lines:
        if data.strip() == (done or "[DONE]"):
            return
        try:
            event = parse(data) if data.strip() else None
        except ValueError:
            if name not in (done, "error", "ping"):
                raise BadReply(f"{_CUT_SHORT}, or one of its events is not JSON.") from None
            event = None
        if name == "error" or (isinstance(event, dict) and event.get("error")):
            raise BadReply("The stream reported an error.")
        yield event
        if done and (find_path(done, event) not in (NOTHING, None, False) if done[0] == "$" else name == done):
            return
    # With no marker to go by, a stream that stops between two events cannot be told from a whole one.
    if done:
        raise BadReply(f"{_CUT_SHORT}: it ended without {done}.")
    if stream["format"] == "sse" and not text.replace("\r\n", "\n").endswith(("\n\n", "\r\r")):
        raise BadReply(f"{_CUT_SHORT} in the middle of an event.")


def read_stream(text: str, stream: JsonObject) -> tuple[str, list[Json]]:
    """The pieces of text joined, and all events."""
    events = list(_events(text, stream))
    found = (find_path(stream["text_path"], event) for event in events)
    pieces = [one for each in found for one in (each if isinstance(each, list) else [each]) if isinstance(one, str)]
    if not pieces:
        raise BadReply(f"No event of the stream has text at {stream['text_path']}.")
    return "".join(pieces), events
