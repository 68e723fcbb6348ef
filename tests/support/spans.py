"""Spans as an exporter sends them."""

import secrets
import time

import requests
from sqlalchemy import update

from evalbook.platform.database import changed_rows, transaction
from evalbook.traces.models import Trace

START_NS = 1_790_000_000 * 10**9
ROOT = "00000000000000a1"


def new_trace_id():
    return secrets.token_hex(16)


def any_value(value):
    if isinstance(value, dict):
        return {"kvlistValue": {"values": key_values(value)}}
    if isinstance(value, list):
        return {"arrayValue": {"values": [any_value(item) for item in value]}}
    name = {str: "stringValue", bool: "boolValue", int: "intValue", float: "doubleValue"}[type(value)]
    return {name: str(value) if name == "intValue" else value}


def key_values(attributes):
    return [{"key": key, "value": any_value(value)} for key, value in attributes.items()]


def span(trace_id, attributes=None, *, name="step", id=None, parent=ROOT, at_ms=0, ms=100, **more):
    """A child of the root, in OTLP's JSON."""
    return {
        "traceId": trace_id,
        "spanId": id or secrets.token_hex(8),
        "parentSpanId": parent or "",
        "name": name,
        "startTimeUnixNano": str(START_NS + at_ms * 10**6),
        "endTimeUnixNano": str(START_NS + (at_ms + ms) * 10**6),
        "attributes": key_values(attributes or {}),
    } | more


def root(trace_id, output=None, attributes=None, *, input="Where is my parcel?", name="answer", **more):
    stated = {"input.value": input} | ({} if output is None else {"output.value": output})
    return span(trace_id, stated | (attributes or {}), name=name, id=ROOT, parent=None, **more)


def export_request(spans):
    resource = {"attributes": key_values({"service.name": "support"})}
    return {"resourceSpans": [{"resource": resource, "scopeSpans": [{"spans": list(spans)}]}]}


def post_otlp(api, headers=None, **options):
    headers = {"Authorization": f"Bearer {api.key}"} | (headers or {})
    return requests.post(f"{api.server.url}/v1/traces", headers=headers, timeout=120, **options)


def send(api, *spans):
    """Deliver spans, and like an exporter try again while the server is busy."""
    while (response := post_otlp(api, json=export_request(spans))).status_code == 503:
        time.sleep(0.1)
    assert (response.status_code, response.json()) == (200, {}), response.text


def send_trace(api, *arguments, **options):
    """A trace that is only its root. Returns its id."""
    trace_id = new_trace_id()
    send(api, root(trace_id, *arguments, **options))
    return trace_id


def set_policy(api, **changes):
    response = api.request("PUT", "capture-policy", json=changes)
    assert response.status_code == 200, response.text
    return response.json()


def let_traces_go_quiet(api):
    """Spares a test the wait after which the project's traces count as complete."""
    waiting = update(Trace).where(Trace.project_id == api.project_id, Trace.complete_ns.is_not(None))
    with api.server.app.app_context(), transaction():
        changed_rows(waiting.values(complete_ns=0))
