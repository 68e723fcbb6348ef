"""Spans from OTLP's JSON, as the protocol has it and as tools export it, and what both encodings share.

Protobuf's own JSON reader takes hexadecimal ids for base64, and gives up a whole request for one bad span.
"""

from base64 import b64decode
from collections.abc import Iterator
from math import isfinite

from evalbook.rules.refusal import Refusal
from evalbook.rules.values import Json, JsonObject
from evalbook.traces.spans import Malformed, Span, read_each

# Tempo and older collectors use the later names.
_GROUPS = ("resourceSpans", "resource_spans", "batches")
_SCOPES = ("scopeSpans", "scope_spans", "instrumentationLibrarySpans")
_STATUS_OF = {1: "ok", 2: "error", "STATUS_CODE_OK": "ok", "STATUS_CODE_ERROR": "error"}


def hex_id(content: bytes, size: int, what: str) -> str:
    if len(content) != size or not any(content):
        raise Malformed(f"its {what} must have {size} bytes that are not all zero")
    return content.hex()


def parent_id(content: bytes) -> str | None:
    return hex_id(content, 8, "parent span id") if any(content) else None


def double(number: float) -> float | str:
    return number if isfinite(number) else str(number)


def event(name: str, offset_ns: int, attributes: JsonObject) -> JsonObject:
    return {"name": name, "offset_ms": round(max(0, offset_ns) / 1e6, 3), "attributes": attributes}


def link(trace_id: bytes, span_id: bytes, attributes: JsonObject) -> JsonObject:
    return {"trace_id": trace_id.hex(), "span_id": span_id.hex(), "attributes": attributes}


def spans_from_json(request: Json) -> Iterator[Span | Malformed]:
    """The request's frame is checked in full before the first span is given."""
    try:
        scopes = [
            (_list(scope, "spans"), _attributes(group.get("resource") or {}))
            for group in _list(request, *_GROUPS)
            for scope in _list(group, *_SCOPES)
        ]
    except AttributeError, KeyError, TypeError, ValueError, OverflowError, RecursionError:
        message = "This is not an OTLP trace export request: an object with resourceSpans, scopeSpans and spans."
        raise Refusal("BAD_OTLP", message, status=400) from None
    for spans, resource in scopes:
        yield from read_each(spans, _span, resource)


def _list(holder: JsonObject, *names: str) -> list[Json]:
    found: Json = next((value for name in names if (value := holder.get(name)) is not None), [])
    if not isinstance(found, list):
        raise TypeError
    return found


def _text(value: Json) -> str:
    if not isinstance(value, str | None):
        raise TypeError
    return value or ""


def _id(holder: JsonObject, name: str) -> bytes:
    text = _text(holder.get(name))
    try:
        # Base64 of 8 or 16 bytes always ends in padding.
        return b64decode(text, validate=True) if text.endswith("=") else bytes.fromhex(text)
    except ValueError:
        raise Malformed(f"its {name} is not hexadecimal") from None


def _span(span: JsonObject, resource: JsonObject) -> Span:
    started_ns, status = int(span.get("startTimeUnixNano") or 0), span.get("status") or {}
    content: JsonObject = {"name": _text(span.get("name")), "attributes": _attributes(span), "resource": resource}
    if events := _list(span, "events"):
        content["events"] = [
            event(_text(item.get("name")), int(item.get("timeUnixNano") or 0) - started_ns, _attributes(item))
            for item in events
        ]
    if links := _list(span, "links"):
        content["links"] = [link(_id(to, "traceId"), _id(to, "spanId"), _attributes(to)) for to in links]
    if message := _text(status.get("message")):
        content["status_message"] = message
    return Span(
        hex_id(_id(span, "traceId"), 16, "trace id"),
        hex_id(_id(span, "spanId"), 8, "span id"),
        parent_id(_id(span, "parentSpanId")),
        _STATUS_OF.get(status.get("code"), "unset"),
        started_ns,
        int(span.get("endTimeUnixNano") or 0),
        content,
    )


def _attributes(holder: JsonObject, name: str = "attributes") -> JsonObject:
    return {_text(pair.get("key")): _value(pair.get("value")) for pair in _list(holder, name)}


def _value(holder: JsonObject | None) -> Json:
    for which, value in (holder or {}).items():
        match None if value is None else which:
            case "stringValue" | "bytesValue":
                return _text(value)
            case "boolValue":
                return value in (True, "true")
            case "intValue":
                return int(value)
            case "doubleValue":
                return double(float(value))
            case "arrayValue":
                return [_value(item) for item in _list(value, "values")]
            case "kvlistValue":
                return _attributes(value, "values")
    return None
