from dataclasses import asdict

from marshmallow import Schema, fields

from evalbook.accounts.access import Actor
from evalbook.api.routing import PageQuery, route
from evalbook.api.shapes import Time, any_json
from evalbook.evaluations.trace_prices import project_prices
from evalbook.platform.paging import Page
from evalbook.platform.serving import uploaded
from evalbook.rules.refusal import invalid_field
from evalbook.rules.times import rfc3339
from evalbook.rules.validation import Name, StrictSchema
from evalbook.rules.values import JsonObject
from evalbook.traces import listing, read
from evalbook.traces.models import Trace
from evalbook.traces.policy import CapturePolicy, PolicySchema, policy_of, refused_spans, set_policy
from evalbook.traces.tree import Prices, Usage
from evalbook.traces.upload import import_traces
from evalbook.traces.views import SpanView


class TracesQuery(PageQuery, listing.TraceFilterSchema):
    pass


class TraceUpload(StrictSchema):
    encoding = Name(load_default=None, metadata={"description": "For a file that is not UTF-8."})


class TokensAnswer(Schema):
    input_tokens = fields.Integer(allow_none=True)
    output_tokens = fields.Integer(allow_none=True)
    cached_tokens = fields.Integer(allow_none=True)
    reasoning_tokens = fields.Integer(allow_none=True)


class ToolCallAnswer(Schema):
    name = fields.String()
    arguments = any_json()
    id = any_json()


class MessageAnswer(Schema):
    role = fields.String()
    text = fields.String()
    tool_calls = fields.List(fields.Nested(ToolCallAnswer))


class RunAnswer(Schema):
    """What a trace and a span both have."""

    name = fields.String()
    status = fields.String()
    purpose = fields.String(allow_none=True)
    started_at = Time()
    duration_ms = fields.Float()
    input = any_json()
    output = any_json()
    usage = fields.Nested(TokensAnswer)
    cost_usd = fields.Float(allow_none=True, metadata={"description": "Null where it is unknown."})
    bodies = fields.String(metadata={"description": "full, redacted, none or erased."})


class SpanAnswer(RunAnswer):
    span_id = fields.String()
    parent_span_id = fields.String(allow_none=True)
    depth = fields.Integer()
    kind = fields.String()
    status_message = fields.String(allow_none=True)
    ended_at = Time()
    model = fields.String(allow_none=True)
    provider = fields.String(allow_none=True)
    input_messages = fields.List(fields.Nested(MessageAnswer))
    output_messages = fields.List(fields.Nested(MessageAnswer))
    attributes = fields.Dict()
    resource = fields.Dict()
    events = fields.List(fields.Dict())
    links = fields.List(fields.Dict())
    redacted = fields.List(fields.List(fields.String()), metadata={"description": "What redaction changed."})


class TraceSummaryAnswer(RunAnswer):
    trace_id = fields.String()
    span_count = fields.Integer()
    error_count = fields.Integer()
    models = fields.List(fields.String())
    has_root = fields.Boolean()
    complete = fields.Boolean()


class TraceAnswer(TraceSummaryAnswer):
    spans = fields.List(fields.Nested(SpanAnswer), metadata={"description": "Each before its children."})
    tool_calls = fields.List(fields.Nested(ToolCallAnswer))


class ImportAnswer(Schema):
    accepted = fields.Integer()
    rejected = fields.Integer()
    problem = fields.String(allow_none=True)
    traces = fields.Integer()


class PolicyAnswer(PolicySchema):
    refused_spans = fields.Integer()
    last_refusal = fields.String(allow_none=True)


def _summary(trace: Trace, head: SpanView, models: list[str], prices: Prices) -> JsonObject:
    usage = Usage(*trace.usage)
    plain = ("trace_id", "status", "purpose", "duration_ms", "span_count", "error_count")
    return {name: getattr(trace, name) for name in plain} | {
        "name": head.content["name"],
        "started_at": rfc3339(trace.started_at),
        "models": models,
        "has_root": bool(trace.has_root),
        "complete": trace.completion is not None,
        "input": head.input if trace.has_root else None,
        "output": head.output if trace.has_root else None,
        "usage": usage.tokens._asdict(),
        "cost_usd": usage.cost_usd(prices),
        "bodies": head.bodies,
    }


def _span(span: SpanView, prices: Prices) -> JsonObject:
    outlined = ("span_id", "parent_span_id", "kind", "status", "purpose", "model")
    plain = ("depth", "duration_ms", "provider", "input", "output", "bodies", "redacted")
    return {
        **{name: getattr(span.outline, name) for name in outlined},
        "status_message": None,
        "resource": {},
        "events": [],
        "links": [],
        **span.content,
        **{name: getattr(span, name) for name in plain},
        "started_at": rfc3339(span.started_at),
        "ended_at": rfc3339(span.ended_at),
        "input_messages": [asdict(message) for message in span.input_messages],
        "output_messages": [asdict(message) for message in span.output_messages],
        "usage": span.tokens._asdict(),
        "cost_usd": span.cost_usd(prices),
    }


def _policy(actor: Actor, policy: CapturePolicy) -> JsonObject:
    count, latest = refused_spans(actor)
    settings = {name: value for name, value in asdict(policy).items() if name in PolicySchema().fields}
    return settings | {"refused_spans": count, "last_refusal": latest}


@route("GET", "/traces", query=TracesQuery, answer=TraceSummaryAnswer)
def list_traces(actor: Actor, query: JsonObject) -> Page[JsonObject]:
    """List traces, newest first.

    A filter looks at a bounded number of traces for each page, so go on until `next` is null, even past an empty one.
    """
    after, limit, prices = query.pop("after"), query.pop("limit"), project_prices(actor.project_id)
    page = listing.list_traces(actor, listing.TraceFilter(**query), after=after, limit=limit)
    return Page([_summary(item.trace, item.head, item.models, prices) for item in page.items], page.next)


@route("POST", "/traces", body=TraceUpload, files={"file": "Traces as OTLP JSON."}, answer=ImportAnswer)
def upload_traces(actor: Actor, body: JsonObject) -> JsonObject:
    """Import a file of traces. Exporters send theirs to /v1/traces instead."""
    file = uploaded("file", encoding=body["encoding"])
    if file is None:
        raise invalid_field("file", "Send the traces as this part of a multipart form.")
    receipt = import_traces(actor, file)
    counts = {"accepted": receipt.accepted, "rejected": receipt.rejected, "traces": len(receipt.trace_ids)}
    return {**counts, "problem": receipt.problem}


@route("GET", "/traces/<path:trace_id>", answer=TraceAnswer)
def get_trace(actor: Actor, trace_id: str) -> JsonObject:
    """Get a trace with its spans. Its usage counts each model call once."""
    view, prices = read.get_trace(actor, trace_id), project_prices(actor.project_id)
    return _summary(view.trace, view.spans[0], view.models, prices) | {
        "bodies": view.bodies,
        "spans": [_span(span, prices) for span in view.spans],
        "tool_calls": [asdict(call) for call in view.tool_calls],
    }


@route("GET", "/capture-policy", answer=PolicyAnswer)
def get_capture_policy(actor: Actor) -> JsonObject:
    """Get the project's capture policy, and the count of malformed spans."""
    return _policy(actor, policy_of(actor.project_id))


@route("PUT", "/capture-policy", role="admin", body=PolicySchema, answer=PolicyAnswer)
def put_capture_policy(actor: Actor, body: JsonObject) -> JsonObject:
    """Change the capture policy. A field that is left out stays as it is."""
    return _policy(actor, set_policy(actor, body))
