"""The route at which a peer tells of events, dispatched by their `type`.

To take another type, add a module to this package (all are imported at start) that holds:

    @peer_event("improvement.updated", body=ImprovementUpdated)
    def improvement_updated(peer: Peer, event: JsonObject) -> bool: ...

`body` is a PeerSchema for the whole message. The function returns whether the event was new.
"""

from collections.abc import Callable

from marshmallow import INCLUDE, fields

from evalbook.api.peer_routing import peer_route
from evalbook.peers.authenticate import Peer
from evalbook.peers.outcomes import FactoryChoice, OutcomeObserved, describe_factory, take_outcome
from evalbook.peers.schemas import PeerSchema
from evalbook.rules.refusal import invalid_field, suggest
from evalbook.rules.validation import load
from evalbook.rules.values import JsonObject

Taker = Callable[[Peer, JsonObject], bool]
_TYPES: dict[str, tuple[type[PeerSchema], Taker]] = {"outcome.observed": (OutcomeObserved, take_outcome)}


class _AnyEvent(PeerSchema):
    class Meta:
        unknown = INCLUDE

    type = fields.String(required=True)


def peer_event(name: str, *, body: type[PeerSchema]) -> Callable[[Taker], Taker]:
    def register(take: Taker) -> Taker:
        _TYPES[name] = body, take
        return take

    return register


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
