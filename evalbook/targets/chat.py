"""Calling a model through OpenAI-compatible chat completions."""

import math
from dataclasses import dataclass
from typing import Any

from evalbook.rules.values import Json, JsonObject, encode
from evalbook.targets.endpoints import Answer, Call, Endpoint, parse_reply
from evalbook.targets.models import NANOS_PER_USD, ModelConnection
from evalbook.targets.schemas import TOKEN_CAPS
from evalbook.targets.streams import BadReply
from evalbook.targets.templates import render_text

# What a server's own chat template may add, such as a default system message.
_TEMPLATE_TOKENS = 200


def token_cap(parameters: JsonObject) -> int | None:
    return max((parameters[name] for name in TOKEN_CAPS if name in parameters), default=None)


def cost_of(prices: JsonObject, input_tokens: int, output_tokens: int, cached_tokens: int = 0) -> float:
    """Cached tokens are counted among the input tokens."""
    cached_price = prices["input"] if prices["cached_input"] is None else prices["cached_input"]
    fresh = (input_tokens - cached_tokens) * prices["input"]
    return float(fresh + cached_tokens * cached_price + output_tokens * prices["output"]) / 1e6


def render_messages(prompt: JsonObject, variables: JsonObject) -> list[JsonObject]:
    return [message | {"content": render_text(message["content"], variables)} for message in prompt["messages"]]


def _at(value: Json, *keys: str | int) -> Any:
    try:
        for key in keys:
            value = value[key]
    except LookupError, TypeError:
        return None
    return value


def _usage(reply: Json) -> JsonObject | None:
    counts = {
        "input_tokens": _at(reply, "usage", "prompt_tokens"),
        "output_tokens": _at(reply, "usage", "completion_tokens"),
        "cached_input_tokens": _at(reply, "usage", "prompt_tokens_details", "cached_tokens"),
        "reasoning_tokens": _at(reply, "usage", "completion_tokens_details", "reasoning_tokens"),
    }
    usage = {name: count for name, count in counts.items() if type(count) is int and 0 <= count < 10**9}
    # Some gateways send zeros where they did not count, and no prompt is empty.
    if not usage.get("input_tokens"):
        return {"output_tokens": usage["output_tokens"]} if usage.get("output_tokens") else None
    # Some servers bill reasoning that they count only in the total.
    if type(total := _at(reply, "usage", "total_tokens")) is int and total < 10**9 and "output_tokens" in usage:
        usage["output_tokens"] = max(usage["output_tokens"], total - usage["input_tokens"])
    return usage


class ChatEndpoint(Endpoint):
    kind = ModelConnection

    def __init__(self, settings: JsonObject) -> None:
        super().__init__(settings)
        base, mark, query = self.url.partition("?")
        self.url = f"{base.rstrip('/').removesuffix('/chat/completions')}/chat/completions{mark}{query}"

    def chat(self, messages: list[JsonObject], request_id: str, parameters: JsonObject | None = None) -> Call:
        parameters, prices = self.settings["parameters"] | (parameters or {}), self.settings["prices"]
        body = encode({"model": self.settings["model"], "messages": messages, **parameters}).encode()
        if not (prices and (cap := token_cap(parameters))):
            return Call(self, body, request_id, None)
        # No token is shorter than a byte.
        most = len(body) + _TEMPLATE_TOKENS
        worst = max(cost_of(prices, most, cap), cost_of(prices, most, cap, most))
        return Call(self, body, request_id, math.ceil(worst * NANOS_PER_USD))

    def read(self, text: str, answer: Answer) -> None:
        reply = parse_reply(text)
        answer.usage = usage = _usage(reply)
        if self.settings["prices"] and usage and {"input_tokens", "output_tokens"} <= usage.keys():
            cached = min(usage.get("cached_input_tokens", 0), usage["input_tokens"])
            answer.cost_usd = cost_of(self.settings["prices"], usage["input_tokens"], usage["output_tokens"], cached)
        message, finish_reason = _at(reply, "choices", 0, "message"), _at(reply, "choices", 0, "finish_reason")
        if not isinstance(message, dict) or finish_reason == "error":
            raise BadReply("The reply is not a finished chat completion.")
        content, refusal, tool_calls = (message.get(name) for name in ("content", "refusal", "tool_calls"))
        if isinstance(content, list):
            content = "".join(part for item in content if isinstance(part := _at(item, "text"), str))
        if not (content or refusal or tool_calls) and (
            content is None or finish_reason in ("length", "content_filter")
        ):
            raise BadReply(f"The model gave no answer (finish_reason: {str(finish_reason)[:40]}).")
        answer.output = content or refusal or ""
        # An empty list says that no tool was used, which is not the same as not knowing.
        answer.output_metadata = {"finish_reason": finish_reason, "tool_calls": tool_calls or []}
        answer.output_metadata |= {"refusal": refusal} if refusal else {}

    def why_hopeless(self, status: int, text: str) -> str | None:
        if status == 402:
            return f"{self.title} has no credit left (HTTP 402)."
        if status == 404:
            return f"{self.title} has a base URL or model that its server does not know (HTTP 404)."
        return super().why_hopeless(status, text)


@dataclass(frozen=True)
class PromptedModel:
    endpoint: ChatEndpoint
    prompt: JsonObject

    def call_for(self, variables: JsonObject, request_id: str) -> Call:
        return self.endpoint.chat(render_messages(self.prompt, variables), request_id, self.prompt["parameters"])
