"""What attributes say about a span, in the GenAI, OpenInference and OpenLLMetry conventions and EvalBook's own."""

from collections.abc import Sequence
from math import isfinite

from evalbook.rules.values import Json, JsonObject, visible
from evalbook.traces.spans import KINDS, Outline, Span

KIND, PURPOSE, COST = "evalbook.kind", "evalbook.purpose", "gen_ai.usage.cost"
KIND_KEYS = (KIND, "openinference.span.kind", "gen_ai.operation.name", "traceloop.span.kind", "llm.request.type")
_MODEL = ("gen_ai.response.model", "llm.model_name", "gen_ai.request.model", "embedding.model_name", "model")
PROVIDER = ("gen_ai.provider.name", "llm.provider", "gen_ai.system", "llm.system")
TOOL_NAME = ("gen_ai.tool.name", "tool.name", "traceloop.entity.name")
TOOL_CALL_ID = ("gen_ai.tool.call.id", "tool.id", "tool_call.id")
# The first name of each is the one that EvalBook writes.
TOKENS = {
    "input_tokens": ("gen_ai.usage.input_tokens", "llm.token_count.prompt", "gen_ai.usage.prompt_tokens"),
    "output_tokens": ("gen_ai.usage.output_tokens", "llm.token_count.completion", "gen_ai.usage.completion_tokens"),
    "cached_tokens": (
        "gen_ai.usage.cache_read.input_tokens",
        "llm.token_count.prompt_details.cache_read",
        "gen_ai.usage.cache_read_input_tokens",
    ),
    "reasoning_tokens": (
        "gen_ai.usage.reasoning.output_tokens",
        "llm.token_count.completion_details.reasoning",
        "llm.usage.reasoning_tokens",
    ),
}
_COST = (COST, "llm.cost.total")
AMOUNTS = frozenset({*_COST, *(key for keys in TOKENS.values() for key in keys)})
_NO_AMOUNTS = (None, None, None, None, None)
_MOST = 10**12
_LABEL_CHARACTERS = 200

_KIND_OF = {kind: kind for kind in KINDS} | {
    "chat": "llm",
    "completion": "llm",
    "text_completion": "llm",
    "generate_content": "llm",
    "embeddings": "embedding",
    "execute_tool": "tool",
    "invoke_agent": "agent",
    "create_agent": "agent",
    "invoke_workflow": "chain",
    "workflow": "chain",
    "task": "chain",
    "retrieval": "retriever",
    "reranker": "retriever",
}

# Everything else may hold a body, and goes when bodies are dropped or erased.
NOT_BODIES = AMOUNTS | {
    *KIND_KEYS,
    *_MODEL,
    *PROVIDER,
    *TOOL_NAME,
    *TOOL_CALL_ID,
    PURPOSE,
    "codebook.sso_call_key_prefix",
    "deployment.environment",
    "deployment.environment.name",
    "error.type",
    "exception.type",
    "gen_ai.agent.name",
    "gen_ai.conversation.id",
    "gen_ai.response.finish_reasons",
    "http.request.method",
    "http.response.status_code",
    "http.route",
    "service.name",
    "service.version",
    "session.id",
}


def first_of(attributes: JsonObject, keys: Sequence[str]) -> Json:
    for key in keys:
        if (value := attributes.get(key)) is not None:
            return value
    return None


def label(value: Json) -> str | None:
    """Text that any column can hold."""
    if not isinstance(value, str) or not value:
        return None
    return value[:_LABEL_CHARACTERS] if value.isprintable() else visible(value[:_LABEL_CHARACTERS])


def outline_of(span: Span | Outline, content: JsonObject) -> Outline:
    """`content` is the span's as the policy left it, so that nothing in the outline escapes the policy."""
    attributes = content["attributes"]
    model = label(first_of(attributes, _MODEL))
    amounts = _NO_AMOUNTS if AMOUNTS.isdisjoint(attributes) else _amounts(attributes)
    kind = _kind(attributes) or ("llm" if model and amounts is not _NO_AMOUNTS else "other")
    purpose = label(attributes.get(PURPOSE)) or ("evaluation" if kind == "evaluator" else None)
    name, started, ended = label(content["name"]) or "", span.started_ns, span.ended_ns
    return Outline(span.span_id, span.parent_span_id, name, kind, span.status, purpose, started, ended, model, *amounts)


def _kind(attributes: JsonObject) -> str | None:
    for key in KIND_KEYS:
        if isinstance(stated := attributes.get(key), str) and (kind := _KIND_OF.get(stated.lower())):
            return kind
    return None


def _amounts(attributes: JsonObject) -> tuple[Json, Json, Json, Json, Json]:
    counts = (_amount(first_of(attributes, keys)) for keys in TOKENS.values())
    read, written, cached, reasoning = (None if count is None else int(count) for count in counts)
    return read, written, cached, reasoning, _amount(first_of(attributes, _COST))


def _amount(value: Json) -> float | None:
    try:
        amount = float(value)
    except TypeError, ValueError, OverflowError:
        return None
    return amount if isfinite(amount) and 0 <= amount < _MOST and not isinstance(value, bool) else None
