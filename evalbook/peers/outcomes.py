"""A peer's outcomes, and the funnel that it asks for."""

from typing import Any

from marshmallow import EXCLUDE, fields, pre_load

from evalbook.impact.funnel import STAGES, Scope, funnel
from evalbook.impact.record import record_outcomes
from evalbook.impact.schemas import ForeignId, OutcomeSchema
from evalbook.peers.authenticate import Peer
from evalbook.peers.schemas import PeerSchema
from evalbook.rules.values import JsonObject


class _Outcome(OutcomeSchema):
    """A peer cannot correct a refused event, so one that lacks its card or target is kept, and counts for nothing."""

    class Meta:
        unknown = EXCLUDE
        exclude = ("note",)

    def _require_what_the_kind_needs(self, outcome: JsonObject, **_: Any) -> None:
        pass

    @pre_load
    def _drop_empty_text(self, outcome: Any, **_: Any) -> Any:
        return {name: value for name, value in outcome.items() if value != ""} if isinstance(outcome, dict) else outcome


class OutcomeObserved(PeerSchema):
    """Its idempotency key is not needed: the outcome's own id tells a repeat, under any key."""

    outcome = fields.Nested(_Outcome, required=True)


class FactoryChoice(PeerSchema):
    factory_id = ForeignId(required=True)


def take_outcome(peer: Peer, event: JsonObject) -> bool:
    """Whether it is new."""
    return bool(record_outcomes(peer.actor, [event["outcome"]], peer.link.origin_key))


def describe_factory(peer: Peer, factory_id: str) -> JsonObject:
    answer = funnel(Scope(peer.actor, peer.link.origin_key, factory_id))
    return {name: answer[name] for name in ("available", "reason", *STAGES) if name in answer}
