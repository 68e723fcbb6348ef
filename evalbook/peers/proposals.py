"""A proposal on the wire: sent as a card, and followed through `improvement.updated`."""

from datetime import datetime

from marshmallow import ValidationError, fields, validate
from sqlalchemy import select

from evalbook.accounts.access import Actor
from evalbook.impact.funnel import figures
from evalbook.impact.meaning import card_key, position_of
from evalbook.impact.models import Card, Outcome
from evalbook.impact.schemas import ForeignId
from evalbook.impact.window import window_of
from evalbook.peers.authenticate import Peer
from evalbook.peers.deliveries import send_over_link
from evalbook.peers.links import live_links
from evalbook.peers.models import PeerLink
from evalbook.peers.schemas import PeerSchema
from evalbook.platform.database import db, lock, transaction
from evalbook.platform.outbox import Message, UnusableAnswer
from evalbook.proposals.describe import describe_proposal
from evalbook.proposals.models import PROGRESS, Proposal
from evalbook.proposals.progress import CardName, record_update
from evalbook.rules.refusal import Refusal, invalid_field, not_found
from evalbook.rules.times import now
from evalbook.rules.validation import Whole, within_limits
from evalbook.rules.values import Json, JsonObject, parse

PROPOSAL = "proposal"
_PATH = "/workspace/api/peer/improvements"


class _Improvement(PeerSchema):
    proposal_id = Whole(required=True)
    status = fields.String(required=True, validate=validate.OneOf(PROGRESS))
    revision = Whole(0, required=True)
    pull_request = fields.Raw(load_default=None, validate=within_limits)


class ImprovementUpdated(PeerSchema):
    improvement = fields.Nested(_Improvement, required=True)


class _Card(PeerSchema):
    card_id = ForeignId(required=True)


def delivery_of(proposal: Proposal) -> Message | None:
    latest = select(Message).filter_by(kind=PROPOSAL, about_id=proposal.id).order_by(Message.id.desc())
    return db.session.scalar(latest.limit(1))


def outcomes_of(actor: Actor, proposal: Proposal) -> list[Outcome]:
    """What became of its card, oldest first."""
    if (card := card_of(proposal)) is None:
        return []
    own = actor.select(Outcome).filter_by(**card._asdict(), withdrawn=False)
    latest = db.session.scalars(own.order_by(Outcome.occurred_us.desc(), Outcome.outcome_id).limit(50))
    return sorted(latest, key=lambda one: position_of(one.occurred_us, one.kind, one.outcome_id))


def was_observed_to_succeed(actor: Actor, proposal: Proposal) -> bool:
    if (card := card_of(proposal)) is None:
        return False
    succeeded = figures(window_of(actor))["observed_success"].holds
    return db.session.scalar(actor.select(Card).filter_by(**card._asdict()).where(succeeded)) is not None


def card_of(proposal: Proposal) -> CardName | None:
    if proposal.card_id is None:
        return None
    link = db.session.get_one(PeerLink, proposal.link_id)
    return CardName(link.origin_key, card_key(str(proposal.card_id).strip()))


def is_stranded(proposal: Proposal) -> bool:
    """Its link was revoked before any answer came, so it may go over another."""
    return proposal.status == "sending" and db.session.get_one(PeerLink, proposal.link_id).revoked_at is not None


def send_proposal(actor: Actor, proposal_id: int, *, link_id: int | None, site_url: str) -> Proposal:
    """Sending it again changes nothing. `link_id` may be left out where the project has one link."""
    actor.require("admin", "send a proposal")
    with transaction():
        proposal = actor.get(Proposal, proposal_id)
        lock(proposal)
        if proposal.sent_at and not is_stranded(proposal):
            if link_id not in (None, proposal.link_id):
                raise Refusal("PROPOSAL_SENT", "This proposal was already sent over another link.", status=409)
            return proposal
        link = actor.get(PeerLink, link_id) if link_id else _only_link(actor)
        lock(link)
        if datetime.fromisoformat(proposal.terms["deadline"]) <= now():
            raise invalid_field("deadline", "This has passed. Choose a later one.", "DEADLINE_PASSED")
        names = {"idempotency_key": f"evalbook:proposal:{proposal.id}", "proposal_id": proposal.id}
        body, title = names | describe_proposal(proposal, site_url), f"Proposal #{proposal.id}"
        send_over_link(link, kind=PROPOSAL, about_id=proposal.id, title=title, url=link.base_url + _PATH, body=body)
        proposal.link_id, proposal.sent_by, proposal.sent_at = link.id, actor.name, now()
    return proposal


def _only_link(actor: Actor) -> PeerLink:
    links = live_links(actor)
    if len(links) != 1:
        problem = "This project has several links. Choose one." if links else "Link a CodeBook workspace first."
        raise invalid_field("link_id", problem)
    return links[0]


def take_answer(message: Message, content: bytes) -> None:
    try:
        answer = parse(content.decode())
        _Card().load(answer)
    except ValueError, ValidationError:
        raise UnusableAnswer("The receiver's answer named no card_id.") from None
    record_card(db.session.get_one(Proposal, message.about_id), answer["card_id"])


def record_card(proposal: Proposal, card_id: Json) -> None:
    with transaction():
        lock(proposal)
        if proposal.card_id is None:
            proposal.card_id, proposal.answered_at = card_id, now()


def take_update(peer: Peer, event: JsonObject) -> bool:
    """Whether it is new. `event` is a loaded ImprovementUpdated. Only the link that it was sent to knows a proposal."""
    said = dict(event["improvement"])
    proposal = peer.actor.get(Proposal, said.pop("proposal_id"))
    if proposal.link_id != peer.link.id:
        raise not_found("proposal")
    return record_update(proposal, **said)
