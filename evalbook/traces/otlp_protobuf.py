"""Spans from an OTLP request in protobuf. Importing this loads protobuf."""

from base64 import b64encode
from collections.abc import Iterator
from typing import Any

from google.protobuf.message import DecodeError
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from evalbook.rules.refusal import Refusal
from evalbook.rules.values import Json, JsonObject
from evalbook.traces.otlp import double, event, hex_id, link, parent_id
from evalbook.traces.spans import STATUSES, Malformed, Span, read_each


def spans_from_protobuf(body: bytes) -> Iterator[Span | Malformed]:
    try:
        request = ExportTraceServiceRequest.FromString(body)
    except DecodeError:
        raise Refusal("BAD_OTLP", "This is not an OTLP trace export request in protobuf.", status=400) from None
    for group in request.resource_spans:
        resource = _attributes(group.resource.attributes)
        for scope in group.scope_spans:
            yield from read_each(scope.spans, _span, resource)


def _span(span: Any, resource: JsonObject) -> Span:
    started_ns, status = span.start_time_unix_nano, span.status
    content = {"name": span.name, "attributes": _attributes(span.attributes), "resource": resource}
    if events := span.events:
        content["events"] = [event(e.name, e.time_unix_nano - started_ns, _attributes(e.attributes)) for e in events]
    if links := span.links:
        content["links"] = [link(to.trace_id, to.span_id, _attributes(to.attributes)) for to in links]
    if message := status.message:
        content["status_message"] = message
    return Span(
        hex_id(span.trace_id, 16, "trace id"),
        hex_id(span.span_id, 8, "span id"),
        parent_id(span.parent_span_id),
        STATUSES[code] if 0 <= (code := status.code) < len(STATUSES) else "unset",
        started_ns,
        span.end_time_unix_nano,
        content,
    )


def _attributes(pairs: Any) -> JsonObject:
    return {pair.key: (value := pair.value).string_value or _value(value) for pair in pairs}


def _value(value: Any) -> Json:
    match which := value.WhichOneof("value"):
        case "string_value" | "int_value" | "bool_value":
            return getattr(value, which)
        case "double_value":
            return double(value.double_value)
        case "array_value":
            return [_value(item) for item in value.array_value.values]
        case "kvlist_value":
            return _attributes(value.kvlist_value.values)
        case "bytes_value":
            return b64encode(value.bytes_value).decode()
    return None
