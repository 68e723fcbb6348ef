"""Seeded spans as OTLP protobuf."""

import http.client
import time
from collections.abc import Iterable, Iterator
from random import Random

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.support.api import Api

PER_TRACE, SPANS_A_SECOND = 10, 12_000
_PER_BATCH, _BODY_CHARACTERS = 500, 500
_WORDS = "account refund order invoice customer shipping delay payment warranty return ticket card the a of to is"


def batches(spans: int, random: Random) -> Iterator[bytes]:
    """Traces of ten spans, the root last. One root in ten has an address to redact."""
    started_ns = time.time_ns() - spans * 10**7
    prose = " ".join(random.choices(_WORDS.split(), k=200_000))
    for first in range(0, spans, _PER_BATCH):
        request = ExportTraceServiceRequest()
        group = request.resource_spans.add()
        group.resource.attributes.add(key="service.name").value.string_value = "benchmark"
        scope = group.scope_spans.add()
        for number in range(first, min(first + _PER_BATCH, spans)):
            step = PER_TRACE - 1 - number % PER_TRACE
            if number % PER_TRACE == 0:
                trace_id, root_id, trace_ns = random.randbytes(16), random.randbytes(8), started_ns + number * 10**7
            span = scope.spans.add(trace_id=trace_id, name=f"step-{step}", kind=1, status={"code": 1})
            span.span_id, span.parent_span_id = (random.randbytes(8), root_id) if step else (root_id, b"")
            span.start_time_unix_nano = trace_ns + step * 10**6
            span.end_time_unix_nano = trace_ns + (step + 1 if step else PER_TRACE) * 10**6
            span.attributes.add(key="openinference.span.kind").value.string_value = "CHAIN"
            for key in ("input.value", "output.value"):
                start = random.randrange(len(prose) - _BODY_CHARACTERS)
                address = " ada@example.com" if number % 100 == 99 else ""
                span.attributes.add(key=key).value.string_value = prose[start : start + _BODY_CHARACTERS] + address
        yield request.SerializeToString()


def deliver(api: Api, bodies: Iterable[bytes]) -> None:
    """One batch after another. Each is on disk when it is answered."""
    connection = http.client.HTTPConnection("127.0.0.1", int(api.server.port))
    headers = {"Content-Type": "application/x-protobuf", "Authorization": f"Bearer {api.key}"}
    for body in bodies:
        connection.request("POST", "/v1/traces", body, headers)
        response = connection.getresponse()
        assert (response.status, response.read()) == (200, b"")
