import gzip
import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from google.rpc.status_pb2 import Status
from opentelemetry.exporter.otlp.proto.http import Compression
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from sqlalchemy import event, select

from evalbook.api import otlp
from evalbook.platform.database import db
from evalbook.traces.listing import TraceFilter, list_traces
from evalbook.traces.models import Trace
from tests.support.api import Api
from tests.support.server import wait_for
from tests.support.spans import (
    ROOT,
    START_NS,
    export_request,
    let_traces_go_quiet,
    new_trace_id,
    post_otlp,
    root,
    send,
    span,
)

PROTOBUF = {"Content-Type": "application/x-protobuf"}


def tokens(trace):
    return trace["usage"]["input_tokens"], trace["usage"]["output_tokens"]


def call(read, model="small", **more):
    usage = {"gen_ai.usage.input_tokens": read, "gen_ai.usage.output_tokens": 10}
    return {"gen_ai.operation.name": "chat", "gen_ai.request.model": model} | usage | more


def test_the_real_exporter_delivers(api):
    provider, headers = TracerProvider(), {"Authorization": f"Bearer {api.key}"}
    exporter = OTLPSpanExporter(f"{api.server.url}/v1/traces", headers=headers, compression=Compression.Gzip)
    provider.add_span_processor(BatchSpanProcessor(exporter))
    tracer = provider.get_tracer("support")
    reply = [{"role": "assistant", "parts": [{"type": "text", "content": "Tomorrow."}]}]
    with tracer.start_as_current_span("answer", attributes={"gen_ai.output.messages": json.dumps(reply)}) as top:
        tracer.start_span("chat", attributes=call(7, tags=["a", "b"], odd=float("nan"), empty="")).end()
        top.record_exception(ValueError("No ada@example.com"))
    provider.shutdown()
    trace = api.get(f"traces/{top.get_span_context().trace_id:032x}")
    answer, chat = trace["spans"]
    assert (trace["output"], tokens(trace), chat["kind"], chat["depth"]) == ("Tomorrow.", (7, 10), "llm", 1)
    assert [chat["attributes"][key] for key in ("tags", "odd", "empty")] == [["a", "b"], "nan", ""]
    assert answer["events"][0]["attributes"]["exception.message"] == "No [redacted:email]"


@pytest.mark.parametrize("form", ["conformant", "as-exported"])
def test_real_traces_count_each_call_once(api, shared_data, form):
    known = {
        "kagent_tempo": ("dd547580319ab0312cee07f1def50dad", 86, (4648, 129), ["helm_list_releases"]),
        "rag_earnings_agent": ("b47d761fe79be88aee41342cdd527268", 18, (629, 19), []),
        "smol_deep_research_agent": ("BA8AB01BF086833C989CE2A7A29EEE31", 8, (17952, 7122), ["web_search"]),
    }
    for name, (trace_id, spans, usage, first_tool) in known.items():
        file = shared_data / "otlp" / form / f"{name}.json"
        if form == "conformant":
            assert post_otlp(api, json=json.loads(file.read_bytes())).json() == {}
        else:
            assert api.upload("traces", file).json()["accepted"] == spans
        trace = api.get(f"traces/{trace_id}")
        assert (len(trace["spans"]), tokens(trace), trace["cost_usd"]) == (spans, usage, None)
        assert [made["name"] for made in trace["tool_calls"]][: 1 if "smol" in name else None] == first_tool
        assert any(span["input_messages"] and span["output_messages"] for span in trace["spans"])
    assert (trace["usage"]["cached_tokens"], trace["usage"]["reasoning_tokens"]) == (5504, 4352)


def test_a_broken_file_stores_nothing(api):
    good = json.dumps(export_request([root(new_trace_id())]))
    for content, cause in [(f"{good}\n{{oops", "line 2"), ('{"a": 1}', "no spans"), (f"{good}\n7", "not an OTLP")]:
        assert cause in api.upload("traces", ("t.json", content.encode())).json()["error"]["message"]
    assert api.list("traces") == []


def test_one_span_as_json_and_as_gzipped_protobuf_is_stored_once(api, stranger):
    trace_id, request = new_trace_id(), ExportTraceServiceRequest()
    spans = request.resource_spans.add().scope_spans.add().spans
    spans.add(trace_id=bytes.fromhex(trace_id), span_id=bytes.fromhex(ROOT), start_time_unix_nano=START_NS)
    as_json = json.dumps(export_request([root(trace_id.upper())]))
    assert post_otlp(api, {"Content-Type": "application/json; charset=utf-8"}, data=as_json).json() == {}
    answer = post_otlp(api, PROTOBUF | {"Content-Encoding": "gzip"}, data=gzip.compress(request.SerializeToString()))
    assert (answer.status_code, answer.headers["Content-Type"]) == (200, "application/x-protobuf")
    assert [span["span_id"] for span in api.get(f"traces/{trace_id}")["spans"]] == [ROOT]
    assert stranger.request("GET", f"traces/{trace_id}").status_code == 404


def test_malformed_spans_are_counted_and_odd_values_come_back_exactly(api_on_both):
    api, trace_id = api_on_both, new_trace_id()
    odd = {"nul": "a\0b", "half": "x\udc00", "big": 18446744073709551617, "gen_ai.request.model": "m\0"}
    bad = [span("xyz"), span("0" * 32), 7, span(trace_id, startTimeUnixNano="9" * 30), span(trace_id, name=1)]
    answer = post_otlp(api, json=export_request([*bad, root(trace_id, "ok", odd, name="n\0\udc00")])).json()
    assert answer["partialSuccess"]["rejectedSpans"] == "5"
    assert api.get("capture-policy")["refused_spans"] == 5
    (stored,) = api.get(f"traces/{trace_id}")["spans"]
    assert (stored["name"], {key: stored["attributes"][key] for key in odd}) == ("n\0\udc00", odd)


def test_bad_requests_are_refused_in_the_protocols_terms(api):
    zipped = PROTOBUF | {"Content-Encoding": "gzip"}
    for status, sender, headers, body in [
        (413, api, zipped, gzip.compress(bytes(1_000_000)) * 65),
        (413, api, PROTOBUF, iter([bytes(64_000_001)])),
        (400, api, zipped, b"plain"),
        (400, api, PROTOBUF, b"\xff\xff"),
        (401, api, PROTOBUF | {"Authorization": "Bearer nope"}, b""),
        (401, api, PROTOBUF | {"Authorization": "Basic é"}, b""),
        (403, api.as_role("viewer"), PROTOBUF, b""),
    ]:
        answer = post_otlp(sender, headers, data=body)
        assert answer.status_code == status
        assert Status.FromString(answer.content).message
    assert [post_otlp(api, json=body).status_code for body in ({}, [], {"resourceSpans": 1})] == [200, 400, 400]
    assert post_otlp(api, data="text").status_code == 415


def test_a_busy_server_asks_for_a_retry(api, monkeypatch):
    monkeypatch.setattr(otlp, "_TURNS", threading.Semaphore(0))
    monkeypatch.setattr(otlp, "_WAIT_SECONDS", 0)
    answer = api.server.app.test_client().post("/v1/traces", json={}, headers={"Authorization": f"Bearer {api.key}"})
    assert (answer.status_code, answer.headers["Retry-After"]) == (503, "1")


def test_a_locked_database_asks_for_a_retry_and_the_retry_is_stored(server_on):
    server = server_on("sqlite")
    api, trace_id = Api(server, server.new_project()), new_trace_id()
    delivery = {"json": export_request([root(trace_id)]), "headers": {"Authorization": f"Bearer {api.key}"}}
    assert api.list("traces") == []

    def impatient(connection, *_):
        connection.execute("PRAGMA busy_timeout=20")

    with server.app.app_context():
        engine = db.engine
    with engine.connect() as rival:
        rival.exec_driver_sql("BEGIN IMMEDIATE")
        event.listen(engine, "checkout", impatient)
        try:
            refused = server.app.test_client().post("/v1/traces", **delivery)
        finally:
            event.remove(engine, "checkout", impatient)
            rival.rollback()
    engine.dispose()
    assert (refused.status_code, refused.headers["Retry-After"], api.list("traces")) == (503, "1", [])
    assert server.app.test_client().post("/v1/traces", **delivery).status_code == 200
    assert api.get(f"traces/{trace_id}")["span_count"] == 1


def test_concurrent_repeated_delivery_stores_and_completes_each_trace_once(api_on_both):
    api, ids = api_on_both, [new_trace_id() for _ in range(12)]
    spans = [span(trace_id, call(5)) for trace_id in ids * 3] + [root(trace_id) for trace_id in ids[1:]]
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda part: send(api, *part), [spans[i::5][::way] for i in range(5) for way in (1, -1)]))
    listed = {trace["trace_id"]: (trace["span_count"], tokens(trace)) for trace in api.list("traces")}
    assert listed == {trace_id: (3 + (trace_id != ids[0]), (15, 30)) for trace_id in ids}

    let_traces_go_quiet(api)
    wait_for(lambda: all(trace["complete"] for trace in api.list("traces")))
    send(api, root(ids[0]))
    with api.server.app.app_context():
        numbered = db.session.execute(select(Trace.completion, Trace.complete_ns).filter_by(project_id=api.project_id))
        assert sorted(numbered) == [(number, None) for number in range(1, 13)]


def test_usage_is_counted_once_and_an_unpriced_model_leaves_the_cost_unknown(api):
    prices = {"input": 2, "cached_input": 1, "output": 100}
    api.post("models", {"name": "small", "base_url": f"{api.server.url}/v1", "model": "small", "prices": prices})
    priced, unpriced, looped, outer, tool = new_trace_id(), new_trace_id(), new_trace_id(), "b" * 16, "c" * 16
    send(
        api,
        root(priced, attributes={"llm.token_count.prompt": 1100, "llm.token_count.completion": 20}),
        span(priced, call(1000, "small-2026-01-01", **{"gen_ai.usage.cache_read.input_tokens": 400}), id=outer),
        span(priced, {"gen_ai.operation.name": "execute_tool"}, id=tool, parent=outer),
        span(priced, call(100), parent=tool),
        *(span(unpriced, call(5, model)) for model in ("small", "other")),
        *(span(looped, id=one, parent=other) for one, other in [(outer, tool), (tool, outer)]),
    )
    trace = api.get(f"traces/{priced}")
    assert (tokens(trace), trace["cost_usd"]) == ((1100, 20), pytest.approx((700 * 2 + 400 + 20 * 100) / 1e6))
    assert api.get(f"traces/{unpriced}")["cost_usd"] is None
    for silent_on, kind, is_known in [
        ("input", "chat", False),
        ("output", "chat", False),
        ("output", "embeddings", True),
    ]:
        half = call(5) | {"gen_ai.operation.name": kind}
        del half[f"gen_ai.usage.{silent_on}_tokens"]
        send(api, span(partly := new_trace_id(), call(5)), span(partly, half, at_ms=1))
        trace = api.get(f"traces/{partly}")
        assert [one["cost_usd"] is not None for one in (trace, trace["spans"][1])] == [is_known] * 2
    assert (len(api.get(f"traces/{looped}")["spans"]), tokens(api.get(f"traces/{looped}"))) == (2, (None, None))


def test_lists_are_filtered_and_paged_newest_first(api_on_both, monkeypatch):
    api, ids = api_on_both, [new_trace_id() for _ in range(5)]
    roots = [
        root(trace_id, f"Reply {n}%", {"n": 10**n}, name=f"job {n % 2}", at_ms=n * 1000)
        for n, trace_id in enumerate(ids)
    ]
    send(api, *roots[::-1], span(ids[1], call(1, "large-2", plan="pro"), at_ms=1000, status={"code": 2}))
    for query, wanted in [
        ({}, [4, 3, 2, 1, 0]),
        ({"name": "job 1"}, [3, 1]),
        ({"errors": "true"}, [1]),
        ({"status": "error"}, []),
        ({"model": "large"}, [1]),
        ({"attribute": "n=10"}, [1]),
        ({"attribute": "plan=pro"}, [1]),
        ({"search": "reply 2%"}, [2]),
        ({"search": "r%y"}, []),
        ({"search": ids[3]}, [3]),
        ({"since": "2026-09-21T14:13:21Z", "until": "2026-09-21T14:13:23Z"}, [2, 1]),
    ]:
        assert [ids.index(trace["trace_id"]) for trace in api.list("traces", **query)] == wanted, query
    after = api.get("traces", limit=2)["next"]
    assert [trace["trace_id"] for trace in api.get("traces", limit=2, after=after)["items"]] == [ids[2], ids[1]]

    monkeypatch.setattr("evalbook.traces.listing._STRETCH_OF_SPANS", 2)
    monkeypatch.setattr("evalbook.traces.listing._MOST_SECONDS", 0)
    with api.server.app.app_context():
        pages = [list_traces(api.actor, TraceFilter(search="job 0"))]
        while pages[-1].next:
            pages.append(list_traces(api.actor, TraceFilter(search="job 0"), after=pages[-1].next))
        assert [[ids.index(item.trace.trace_id) for item in page.items] for page in pages] == [[4], [2], [0]]
