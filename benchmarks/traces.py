"""Spans sent as OTLP protobuf to a real server with redaction on, then the trace list and one trace."""

import http.client
import time
from collections.abc import Iterator
from pathlib import Path
from random import Random
from statistics import median

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from benchmarks.server import _cpu_seconds
from benchmarks.support.measure import Figure, serving, timed
from tests.support.api import Api

SIZES = (20_000, 1_000_000)
_PER_BATCH, _PER_TRACE, _BODY_CHARACTERS, _SPANS_A_SECOND = 500, 10, 500, 12_000
_WORDS = "account refund order invoice customer shipping delay payment warranty return ticket card the a of to is"


def batches(spans: int) -> Iterator[bytes]:
    """Traces of ten spans, the root last. One root in ten has an address to redact."""
    random, started_ns = Random(2027), time.time_ns() - spans * 10**7
    prose = " ".join(random.choices(_WORDS.split(), k=200_000))
    for first in range(0, spans, _PER_BATCH):
        request = ExportTraceServiceRequest()
        group = request.resource_spans.add()
        group.resource.attributes.add(key="service.name").value.string_value = "benchmark"
        scope = group.scope_spans.add()
        for number in range(first, min(first + _PER_BATCH, spans)):
            step = _PER_TRACE - 1 - number % _PER_TRACE
            if number % _PER_TRACE == 0:
                trace_id, root_id, trace_ns = random.randbytes(16), random.randbytes(8), started_ns + number * 10**7
            span = scope.spans.add(trace_id=trace_id, name=f"step-{step}", status={"code": 1})
            span.span_id, span.parent_span_id = (random.randbytes(8), root_id) if step else (root_id, b"")
            span.start_time_unix_nano = trace_ns + step * 10**6
            span.end_time_unix_nano = trace_ns + (step + 1 if step else _PER_TRACE) * 10**6
            span.attributes.add(key="openinference.span.kind").value.string_value = "CHAIN"
            for key in ("input.value", "output.value"):
                start = random.randrange(len(prose) - _BODY_CHARACTERS)
                address = " ada@example.com" if number % 100 == 99 else ""
                span.attributes.add(key=key).value.string_value = prose[start : start + _BODY_CHARACTERS] + address
        yield request.SerializeToString()


def _deliver(api: Api, bodies: Iterator[bytes]) -> float:
    """The seconds spent waiting for answers, one batch after another."""
    connection, seconds = http.client.HTTPConnection("127.0.0.1", int(api.server.port)), 0.0
    headers = {"Content-Type": "application/x-protobuf", "Authorization": f"Bearer {api.key}"}
    for body in bodies:
        started = time.perf_counter()
        connection.request("POST", "/v1/traces", body, headers)
        response = connection.getresponse()
        assert (response.status, response.read()) == (200, b"")
        seconds += time.perf_counter() - started
    return seconds


def run(folder: Path, rows: int) -> Iterator[Figure]:
    with serving(folder) as server:
        api = Api(server, server.new_project())
        cpu_before = _cpu_seconds(server)
        yield Figure("spans stored", _deliver(api, batches(rows)), "s", round(rows / _SPANS_A_SECOND, 2))
        yield Figure("CPU time a span in the server", (_cpu_seconds(server) - cpu_before) / rows * 1e6, "µs")

        traces, after, spans, redacted = [], None, 0, 0
        while not traces or after:
            page = api.get("traces", limit=1000, after=after)
            traces.append((after, page["items"][0]["trace_id"]))
            spans += sum(trace["span_count"] for trace in page["items"])
            redacted += sum(trace["output"].endswith("[redacted:email]") for trace in page["items"] if trace["output"])
            after = page["next"]
        assert (spans, redacted) == (rows, rows // 100)

        late, trace_id = traces[-1]
        for name, path, query in [
            ("trace list", "traces", {"limit": 50}),
            ("trace list, a late page", "traces", {"limit": 50, "after": late}),
            ("a filter that finds nothing, one page", "traces", {"errors": "true"}),
            ("a search that finds nothing, one page", "traces", {"search": "zebra"}),
            ("one trace", f"traces/{trace_id}", {}),
        ]:
            seconds = [timed(lambda path=path, query=query: api.get(path, **query))[1] for _ in range(7)]
            yield Figure(name, median(seconds) * 1000, "ms", 100)
