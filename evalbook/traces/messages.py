"""Reading a span's input, output and messages out of its attributes."""

from dataclasses import dataclass, field

from evalbook.rules.values import Json, JsonObject, as_text
from evalbook.traces.conventions import first_of
from evalbook.traces.redaction import embedded_json

_VALUES = {
    "input": ("gen_ai.tool.call.arguments", "traceloop.entity.input", "gcp.vertex.agent.tool_call_args"),
    "output": ("gen_ai.tool.call.result", "traceloop.entity.output", "gcp.vertex.agent.tool_response"),
}
# Each holds a list of messages, whole or flattened into numbered attributes.
_MESSAGES = {
    "input": ("gen_ai.input.messages", "llm.input_messages", "gen_ai.prompt"),
    "output": ("gen_ai.output.messages", "llm.output_messages", "gen_ai.completion"),
}
_ROLE = {"input": "user", "output": "assistant"}
_MOST_KEY_PARTS = 10


@dataclass(slots=True)
class ToolCall:
    name: str
    arguments: Json
    id: Json = None


@dataclass(slots=True)
class Message:
    role: str
    text: str
    tool_calls: list[ToolCall] = field(default_factory=list)


def value_of(content: JsonObject, side: str) -> Json:
    """A span's `input` or `output`: the value that it states, or else what its messages say. None if it has neither."""
    attributes = content["attributes"]
    if content.get(side) is not None:
        return content[side]
    if (value := attributes.get(f"{side}.value")) is not None:
        return embedded_json(value) if attributes.get(f"{side}.mime_type") == "application/json" else value
    if (value := first_of(attributes, _VALUES[side])) is not None:
        return embedded_json(value)
    messages = messages_of(content, side)
    if side == "output":
        return next((message.text for message in reversed(messages) if message.text), None)
    if len(messages) == 1:
        return messages[0].text
    return [{"role": message.role, "content": message.text} for message in messages] or None


def messages_of(content: JsonObject, side: str) -> list[Message]:
    attributes = content["attributes"]
    for event in content.get("events", ()):
        attributes = event["attributes"] | attributes
    found = next(filter(None, (_gathered(attributes, name) for name in _MESSAGES[side])), None)
    found = found or _from_events(content, side) or _stated_messages(content.get(side))
    messages = [_message(item, _ROLE[side]) for item in _as_list(found)]
    if side == "input" and (instructions := attributes.get("gen_ai.system_instructions")):
        messages.insert(0, _message({"parts": embedded_json(instructions)}, "system"))
    return messages


def _stated_messages(value: Json) -> list[Json]:
    items = _as_list(value.get("messages", value) if isinstance(value, dict) else value)
    return items if all(isinstance(item, dict) and "role" in item for item in items) else []


def _from_events(content: JsonObject, side: str) -> list[Json]:
    """Before messages were attributes, each was an event."""
    found = []
    for event in content.get("events", ()):
        name, attributes = event["name"], event["attributes"]
        if side == "output" and name == "gen_ai.choice":
            found.append(embedded_json(attributes.get("message", attributes)))
        elif side == "input" and name.startswith("gen_ai.") and name.endswith(".message"):
            found.append({"role": name.split(".")[1]} | attributes)
    return found


def _gathered(attributes: JsonObject, name: str) -> Json:
    if name in attributes:
        # A bare completion may be JSON without being a list of messages.
        return _stated_messages(embedded_json(attributes[name])) or attributes[name]
    nested: JsonObject = {}
    for key, value in attributes.items():
        if key.startswith(f"{name}."):
            *parents, last = key[len(name) + 1 :].split(".", _MOST_KEY_PARTS)
            holder = nested
            for parent in parents:
                if not isinstance(holder.get(parent), dict):
                    holder[parent] = {}
                holder = holder[parent]
            holder[last] = value
    return {number: item for number, item in nested.items() if number.isdecimal()}


def _as_list(value: Json) -> list[Json]:
    if isinstance(value, dict) and all(key.isdecimal() for key in value):
        return [value[key] for key in sorted(value, key=lambda key: (len(key), key))]
    return value if isinstance(value, list) else [] if value is None else [value]


def _inner(item: Json, wrapper: str) -> Json:
    """OpenInference wraps each thing in an object with its name."""
    return item.get(wrapper, item) if isinstance(item, dict) else item


def _message(item: Json, default_role: str) -> Message:
    item = _inner(item, "message")
    if not isinstance(item, dict):
        return Message(default_role, as_text(item))
    calls = [_tool_call(call) for call in _as_list(embedded_json(item.get("tool_calls")))]
    texts = []
    for part in _as_list(first_of(item, ("parts", "contents", "content"))):
        part = _inner(part, "message_content")
        kind = part.get("type") if isinstance(part, dict) else None
        if kind in ("tool_call", "tool_use"):
            calls.append(_tool_call(part))
        elif kind not in ("reasoning", "thinking"):
            text = first_of(part, ("text", "content", "response", "result")) if isinstance(part, dict) else part
            texts.append(as_text(part if text is None else text))
    return Message(as_text(item.get("role") or default_role), "\n".join(texts), calls)


def _tool_call(item: Json) -> ToolCall:
    item = _inner(item, "tool_call")
    function = _inner(item, "function")
    if not isinstance(function, dict):
        return ToolCall(as_text(function), None)
    arguments = embedded_json(first_of(function, ("arguments", "input", "args")))
    return ToolCall(as_text(function.get("name", "")), arguments, item.get("id"))
