"""OTLP/HTTP. Its path, bodies and refusals are the protocol's, so it stands apart from the JSON API."""

import gzip
import io
import threading
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

from flask import Response, request
from flask.blueprints import BlueprintSetupState
lazy from google.protobuf.wrappers_pb2 import Int32Value
lazy from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse
lazy from opentelemetry.proto.trace.v1.trace_pb2 import Status

from evalbook.accounts.keys import key_as_actor
from evalbook.api.routing import blueprint
from evalbook.platform.errors import as_refusal
from evalbook.platform.serving import bearer_token, json_response, parse_body, request_body
from evalbook.rules.refusal import Refusal
from evalbook.rules.values import visible
from evalbook.traces.ingest import Receipt, ingest_spans
from evalbook.traces.otlp import spans_from_json
from evalbook.traces.spans import MAX_DELIVERY_BYTES, Malformed, Span
lazy from evalbook.traces.otlp_protobuf import spans_from_protobuf

_PROTOBUF, _JSON = "application/x-protobuf", "application/json"
# Deliveries that one process works on at once. More would be no faster, and would take memory and the pages' turn.
_TURNS = threading.BoundedSemaphore(3)
# An exporter gives a batch ten seconds in all, so it must hear that the server is busy well before that.
_WAIT_SECONDS = 3
# google.rpc.Code for an HTTP status.
_RPC_CODES = {401: 16, 403: 7, 413: 8, 500: 13, 503: 14}
_INVALID_ARGUMENT = 3


@blueprint.record_once
def _install(state: BlueprintSetupState) -> None:
    state.app.add_url_rule("/v1/traces", view_func=export_traces, methods=["POST"])


def export_traces() -> Response:
    try:
        actor = key_as_actor(bearer_token())
        actor.require("member", "send traces")
        if request.mimetype not in (_PROTOBUF, _JSON):
            raise Refusal("UNSUPPORTED_MEDIA_TYPE", f"Send {_PROTOBUF} or {_JSON}.", status=415)
        body = request_body(MAX_DELIVERY_BYTES)
        with _turn():
            return _success(ingest_spans(actor, _spans(_decompressed(body))))
    except Exception as error:
        return _failure(as_refusal(error))


@contextmanager
def _turn() -> Iterator[None]:
    if not _TURNS.acquire(timeout=_WAIT_SECONDS):
        raise Refusal("BUSY", "The server is busy with other spans. Send these again.", status=503)
    try:
        yield
    finally:
        _TURNS.release()


def _decompressed(body: bytes) -> bytes:
    encoding = (request.content_encoding or "identity").lower()
    try:
        if encoding == "gzip":
            body = gzip.GzipFile(fileobj=io.BytesIO(body)).read(MAX_DELIVERY_BYTES + 1)
        elif encoding == "deflate":
            inflater = zlib.decompressobj()
            body = inflater.decompress(body, MAX_DELIVERY_BYTES + 1)
            if not inflater.eof and len(body) <= MAX_DELIVERY_BYTES:
                raise EOFError
        elif encoding != "identity":
            raise Refusal("UNSUPPORTED_MEDIA_TYPE", "Compress with gzip or deflate, or not at all.", status=415)
    except OSError, EOFError, zlib.error:
        raise Refusal("BAD_OTLP", f"The body is not valid {encoding}.", status=400) from None
    if len(body) > MAX_DELIVERY_BYTES:
        message = f"Decompressed, this is over the limit of {MAX_DELIVERY_BYTES // 10**6} MB. Send smaller batches."
        raise Refusal("TOO_LARGE", message, status=413)
    return body


def _spans(body: bytes) -> Iterator[Span | Malformed]:
    if request.mimetype == _PROTOBUF:
        return spans_from_protobuf(body)
    return spans_from_json(parse_body(body))


def _success(receipt: Receipt) -> Response:
    if request.mimetype != _PROTOBUF:
        partial = {"rejectedSpans": str(receipt.rejected), "errorMessage": receipt.problem}
        return json_response({"partialSuccess": partial} if receipt.rejected else {})
    answer = ExportTraceServiceResponse()
    if receipt.rejected:
        answer.partial_success.rejected_spans = receipt.rejected
        answer.partial_success.error_message = receipt.problem or ""
    return Response(answer.SerializeToString(), mimetype=_PROTOBUF)


def _failure(refusal: Refusal) -> Response:
    # Exporters drop their spans on a 507, and a full disk may soon be cleared.
    status = 503 if refusal.status == 507 else refusal.status
    code = _RPC_CODES.get(status, _INVALID_ARGUMENT)
    if request.mimetype == _PROTOBUF:
        # google.rpc.Status is these two fields, 1 and 2, and its own package would be one more dependency.
        parts = (Int32Value(value=code), Status(message=visible(refusal.message)))
        response = Response(b"".join(part.SerializeToString() for part in parts), status, mimetype=_PROTOBUF)
    else:
        response = json_response({"code": code, "message": refusal.message}, status)
    response.headers.update({401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}.get(status, {}))
    return response
