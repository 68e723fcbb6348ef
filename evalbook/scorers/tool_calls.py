"""Finding the tool calls in an output. None means that they are unknown, which is not the same as no call."""

from typing import NamedTuple

from evalbook.rules.values import Json, JsonObject, unpacked
from evalbook.scorers.base import Sample

_ARGUMENTS = ("arguments", "args", "kwargs", "input")
_CALL_PARTS = ("tool_use", "server_tool_use", "mcp_tool_use", "tool_call")
_PLAIN_PARTS = ("text", "thinking", "redacted_thinking", "reasoning", "refusal", "image", "image_url")


class ToolCall(NamedTuple):
    name: str
    # None where they were not recorded, and text where they are not JSON.
    arguments: Json


def calls_made(sample: Sample) -> list[ToolCall] | None:
    """The metadata wins: it has every call, where the output may be only the last message."""
    if isinstance(sample.output_metadata, dict) and "tool_calls" in sample.output_metadata:
        return _read_all(sample.output_metadata["tool_calls"])
    return calls_in(sample.output)


def calls_in(value: Json) -> list[ToolCall] | None:
    value = unpacked(value)
    if isinstance(value, list):
        if value and all(isinstance(item, dict) and "role" in item for item in value):
            return _in_messages(value)
        return _read_all(value) if all(map(_is_call, value)) else None
    if not isinstance(value, dict):
        return None
    if "tool_calls" in value and "role" not in value:
        return _read_all(value["tool_calls"])
    for name in ("messages", "traj"):
        if isinstance(value.get(name), list) and value[name]:
            return calls_in(value[name])
    match value:
        case {"choices": [{"message": dict(message)}, *_]}:
            return _in_messages([{"role": "assistant", "tool_calls": None} | message])
        case {"role": _}:
            return _in_messages([value])
    return _read_all([value]) if _is_call(value) else None


def _in_messages(messages: list[JsonObject]) -> list[ToolCall] | None:
    calls: list[Json] = []
    for message in messages:
        if message["role"] not in ("assistant", "system", "developer", "user", "tool", "function"):
            return None
        if message["role"] != "assistant":
            continue
        listed = message.get("tool_calls") or []
        content = message.get("parts") or message.get("content")
        parts = [part for part in content if isinstance(part, dict)] if isinstance(content, list) else []
        if not isinstance(listed, list) or any(part.get("type") not in _CALL_PARTS + _PLAIN_PARTS for part in parts):
            return None
        calls += listed or [part for part in parts if part["type"] in _CALL_PARTS]
        calls += [message["function_call"]] if message.get("function_call") else []
    roles = [message["role"] for message in messages]
    if roles.count("tool") + roles.count("function") > len(calls):
        return None
    # A closing message alone does not say what was called before it.
    is_conversation = "user" in roles and "assistant" in roles
    return _read_all(calls) if calls or is_conversation or "tool_calls" in messages[-1] else None


def _is_call(value: Json) -> bool:
    return isinstance(value, dict) and (
        "function" in value or ("name" in value and any(map(value.__contains__, _ARGUMENTS)))
    )


def _read_all(listed: Json) -> list[ToolCall] | None:
    if not isinstance(listed, list):
        return None
    calls = []
    for item in listed:
        call = item.get("function", item) if isinstance(item, dict) else None
        if not isinstance(call, dict) or not isinstance(call.get("name"), str):
            return None
        arguments = next((call[name] for name in _ARGUMENTS if name in call), None)
        calls.append(ToolCall(call["name"], {} if arguments == "" else unpacked(arguments)))
    return calls


def calls_wanted(expected: Json) -> list[ToolCall] | None:
    """An expected value may also be a tool's name, or a list of names and calls."""
    expected = unpacked(expected)
    items = expected if isinstance(expected, list) else [expected]
    named = [{"name": item.strip()} if isinstance(item, str) and item.strip() else item for item in items]
    found = calls_in(expected)
    return _read_all(named) if found is None else found
