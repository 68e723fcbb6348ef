"""Importing a file of traces."""

from collections.abc import Iterator

from evalbook.accounts.access import Actor
from evalbook.files.json_values import document_values
from evalbook.files.table import Source, bad_file
from evalbook.rules.refusal import Refusal
from evalbook.traces.ingest import Receipt, ingest_spans
from evalbook.traces.otlp import spans_from_json
from evalbook.traces.spans import Malformed, Span


def import_traces(actor: Actor, source: Source) -> Receipt:
    """The file holds OTLP JSON: one export request, a list of them, or one a line."""
    actor.require("member", "import traces")
    # Read through once, so that a file that is broken halfway stores nothing.
    if not sum(1 for _ in _spans(source)):
        raise bad_file(source.name, "it holds no spans. Export the traces as OTLP JSON, which has resourceSpans")
    return ingest_spans(actor, _spans(source), whole=True)


def _spans(source: Source) -> Iterator[Span | Malformed]:
    source.stream.seek(0)
    for line, request in document_values(source):
        try:
            yield from spans_from_json(request)
        except Refusal as refusal:
            raise bad_file(f"{source.name}, line {line:,}", refusal.message.removesuffix(".")) from None
