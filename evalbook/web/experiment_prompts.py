"""A prompt as it is typed into the editor of templates/experiments/prompt.html. Any form may hold several."""

import re
from dataclasses import dataclass, field

from flask import request

from evalbook.rules.refusal import invalid_field
from evalbook.rules.values import Json, JsonObject, encode, parse

_MOST_MESSAGES = 200
_NEXT_ROLE = {"user": "assistant"}


def numbered(prefix: str) -> list[int]:
    """The numbers N for which the posted form has a field `{prefix}N.…`."""
    pattern = re.compile(re.escape(prefix) + r"(0|[1-9][0-9]{0,5})\.")
    return sorted({int(found[1]) for name in request.form if (found := pattern.match(name))})


def _first_messages() -> list[dict[str, str]]:
    return [{"role": "system", "content": ""}, {"role": "user", "content": "{{ input }}"}]


@dataclass
class PromptDraft:
    """Its fields are `model`, `messages.N.role`, `messages.N.content`, `temperature`, `max_tokens`, and pairs of
    `parameter_name` and `parameter_value`, each after the prefix."""

    prefix: str
    model: str = ""
    messages: list[dict[str, str]] = field(default_factory=_first_messages)
    temperature: str = ""
    max_tokens: str = ""
    more_parameters: list[tuple[str, str]] = field(default_factory=list)

    @staticmethod
    def from_form(prefix: str) -> PromptDraft:
        """With the editor's own buttons applied, whose `action` is `{prefix}add` or `{prefix}remove.N`."""
        form, action = request.form, request.form.get("action")
        messages = [
            {
                "role": form.get(f"{prefix}messages.{number}.role", "user"),
                # A browser sends every line break as CRLF.
                "content": form.get(f"{prefix}messages.{number}.content", "").replace("\r\n", "\n"),
            }
            for number in numbered(f"{prefix}messages.")[: _MOST_MESSAGES + 1]
            if action != f"{prefix}remove.{number}"
        ] or _first_messages()
        if action == f"{prefix}add":
            messages.append({"role": _NEXT_ROLE.get(messages[-1]["role"], "user"), "content": ""})
        pairs = zip(form.getlist(f"{prefix}parameter_name"), form.getlist(f"{prefix}parameter_value"), strict=False)
        return PromptDraft(
            prefix,
            form.get(f"{prefix}model", ""),
            messages,
            form.get(f"{prefix}temperature", "").strip(),
            form.get(f"{prefix}max_tokens", "").strip(),
            [(name.strip(), value.strip()) for name, value in pairs if name.strip() or value.strip()],
        )

    @staticmethod
    def from_prompt(prefix: str, prompt: JsonObject) -> PromptDraft:
        parameters = dict(prompt["parameters"])
        temperature, max_tokens = (
            encode(parameters.pop(name)) if type(parameters.get(name)) in (int, float) else ""
            for name in ("temperature", "max_tokens")
        )
        more = [(name, _as_typed(value)) for name, value in parameters.items()]
        return PromptDraft(prefix, prompt["model"], prompt["messages"], temperature, max_tokens, more)

    def drop_blank_messages(self) -> None:
        """Do this before showing a refusal, whose fields count the messages that were sent."""
        self.messages = self._written() or self.messages

    def _written(self) -> list[dict[str, str]]:
        return [message for message in self.messages if message["content"].strip()]

    def as_prompt(self) -> JsonObject:
        """For PromptSchema. A refusal's fields lack the prefix."""
        if not self.model:
            raise invalid_field("model", "Choose a model.")
        if not self._written():
            raise invalid_field("messages", "Write at least one message.")
        parameters: JsonObject = {}
        for name, text in (("temperature", self.temperature), ("max_tokens", self.max_tokens)):
            if text:
                parameters[name] = _value_of(text)
                if type(parameters[name]) not in (int, float):
                    raise invalid_field("parameters", f"{name} must be a number, such as 0.7 or 200.")
        for name, text in self.more_parameters:
            if not (name and text) or name in parameters:
                raise invalid_field("parameters", f"“{name or text}” needs a name of its own and a value.")
            parameters[name] = _value_of(text)
        return {"model": self.model, "messages": self._written(), "parameters": parameters}


def _as_typed(value: Json) -> str:
    """Text goes without quotes where the editor would read it back the same."""
    is_plain = isinstance(value, str) and value and value.isprintable() and value == value.strip() == _value_of(value)
    return str(value) if is_plain else encode(value)


def _value_of(text: str) -> Json:
    """A number, true or a list is sent as one. Anything else is text."""
    try:
        return parse(text)
    except ValueError:
        return text
