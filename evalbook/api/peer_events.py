"""The routes at which a peer tells of events, and asks what they add up to."""

from collections.abc import Callable

from marshmallow import INCLUDE, fields

from evalbook.api.peer_routing import peer_route
from evalbook.peers.authenticate import Peer
from evalbook.peers.outcomes import FactoryChoice, OutcomeObserved, describe_factory, take_outcome
from evalbook.peers.proposals import ImprovementUpdated, take_update
from evalbook.peers.schemas import PeerSchema
from evalbook.rules.refusal import invalid_field, suggest
from evalbook.rules.validation import load
from evalbook.rules.values import JsonObject

# For each type: the whole message's schema, and a function that returns whether the event was new.
_TYPES: dict[str, tuple[type[PeerSchema], Callable[[Peer, JsonObject], bool]]] = {
    "outcome.observed": (OutcomeObserved, take_outcome),
    "improvement.updated": (ImprovementUpdated, take_update),
}


class _AnyEvent(PeerSchema):
    class Meta:
        unknown = INCLUDE

    type = fields.String(required=True)


@peer_route("events", body=_AnyEvent)
def events(peer: Peer, message: JsonObject) -> JsonObject:
    if message["type"] not in _TYPES:
        # A 2xx would tell the peer that the event was stored.
        raise invalid_field("type", f"Unknown type. {suggest(message['type'], sorted(_TYPES))}", "UNKNOWN_EVENT_TYPE")
    body, take = _TYPES[message["type"]]
    return {"duplicate": not take(peer, load(body(), message))}


@peer_route("impact/factoryOutcomes", body=FactoryChoice)
def factory_outcomes(peer: Peer, body: JsonObject) -> JsonObject:
    return describe_factory(peer, body["factory_id"])
