"""A peer's batches of spans."""

import re
from datetime import datetime

from marshmallow import ValidationError, fields

from evalbook.evaluations.schemas import Moment
from evalbook.impact.schemas import ForeignId
from evalbook.peers.authenticate import Peer
from evalbook.peers.schemas import PeerSchema
from evalbook.rules.values import Json, JsonObject
from evalbook.traces.conventions import COST, KIND, PURPOSE, TOKENS, first_of
from evalbook.traces.ingest import Receipt, ingest_batch
from evalbook.traces.models import as_nanoseconds
from evalbook.traces.spans import MAX_ID_CHARACTERS, Malformed, Span, is_id, normal_id, read_each

MAX_BATCH_SPANS = 10_000
_VERSIONED = re.compile(r"(.+)-v([0-9]{1,18})")
_STATUS_OF = dict.fromkeys(("ok", "success", "succeeded", "completed"), "ok") | dict.fromkeys(
    ("error", "failed", "failure", "timeout", "timed_out"), "error"
)
_USAGE = {
    TOKENS["input_tokens"][0]: ("input_tokens", "prompt_tokens"),
    TOKENS["output_tokens"][0]: ("output_tokens", "completion_tokens"),
    TOKENS["cached_tokens"][0]: ("cached_tokens", "cached_input_tokens"),
    TOKENS["reasoning_tokens"][0]: ("reasoning_tokens",),
    COST: ("cost_usd",),
    "gen_ai.response.model": ("model",),
}


def _list_of_spans(spans: Json) -> None:
    if not isinstance(spans, list) or len(spans) > MAX_BATCH_SPANS:
        raise ValidationError(f"Must be a list of at most {MAX_BATCH_SPANS:,} spans.")


class SpanBatchRequest(PeerSchema):
    batch_id = ForeignId(required=True)
    bodies_expire_at = Moment(load_default=None)
    spans = fields.Raw(required=True, validate=_list_of_spans)


def take_batch(peer: Peer, request: JsonObject) -> Receipt:
    versioned = _VERSIONED.fullmatch(request["batch_id"])
    return ingest_batch(
        peer.actor,
        read_each(request["spans"], _span),
        origin_key=peer.link.origin_key,
        name=versioned[1] if versioned else request["batch_id"],
        version=int(versioned[2]) if versioned else 0,
        bodies_expire_at=request["bodies_expire_at"],
    )


def _span(span: JsonObject) -> Span:
    usage, name = span.get("usage") or {}, span.get("name") or ""
    if not isinstance(name, str):
        raise Malformed("its name is not text")
    stated = {KIND: span.get("kind"), PURPOSE: span.get("purpose")}
    stated |= {attribute: first_of(usage, names) for attribute, names in _USAGE.items()}
    attributes = (span.get("attributes") or {}) | {key: value for key, value in stated.items() if value is not None}
    content = {"name": name, "attributes": attributes}
    content |= {side: span[side] for side in ("input", "output") if span.get(side) is not None}
    if links := span.get("links"):
        links = links if isinstance(links, list) else [links]
        content["links"] = [link if isinstance(link, dict) else {"ref": link} for link in links]
    started_ns = _time(span, "started_at")
    return Span(
        _id(span, "trace_id"),
        _id(span, "span_id"),
        None if span.get("parent_span_id") in (None, "") else _id(span, "parent_span_id"),
        _STATUS_OF.get(str(span.get("status")).lower(), "unset"),
        started_ns,
        _time(span, "ended_at") if span.get("ended_at") else started_ns,
        content,
    )


def _id(span: JsonObject, name: str) -> str:
    value = str(span[name]) if type(span.get(name)) is int else span.get(name, "")
    if not is_id(value):
        raise Malformed(f"its {name} must be text of 1 to {MAX_ID_CHARACTERS} printable characters")
    return normal_id(value)


def _time(span: JsonObject, name: str) -> int:
    try:
        return as_nanoseconds(datetime.fromisoformat(span[name]))
    except KeyError, TypeError, ValueError:
        raise Malformed(f"its {name} must be an RFC 3339 time with an offset") from None
