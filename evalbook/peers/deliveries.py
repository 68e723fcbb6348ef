"""What goes out over links, and the project's view of its outbox."""

from sqlalchemy import Select, func, select

from evalbook.accounts.access import Actor
from evalbook.peers.links import require_live
from evalbook.peers.models import LINK_CHANNEL, PeerLink
from evalbook.peers.signing import live_secrets, signed_headers
from evalbook.platform.database import db
from evalbook.platform.outbox import Message, add_message, send_again
from evalbook.rules.refusal import Refusal, not_found
from evalbook.rules.values import JsonObject


def send_over_link(link: PeerLink, *, kind: str, about_id: int, title: str, url: str, body: JsonObject) -> Message:
    require_live(link)
    return add_message(
        project_id=link.project_id,
        kind=kind,
        about_id=about_id,
        title=title,
        channel=LINK_CHANNEL,
        channel_id=link.id,
        url=url,
        body=body,
    )


def link_headers(message: Message) -> dict[str, str] | None:
    secrets = live_secrets(db.session.get_one(PeerLink, message.channel_id))
    return signed_headers(message, secrets) if secrets else None


def select_deliveries(actor: Actor, *, status: str | None = None, link_id: int | None = None) -> Select[Message]:
    actor.require("admin", "see deliveries")
    query = select(Message).filter_by(project_id=actor.project_id)
    if link_id:
        query = query.filter_by(channel=LINK_CHANNEL, channel_id=link_id)
    return query.filter_by(status=status) if status else query


def count_given_up(actor: Actor) -> int:
    return db.session.scalars(
        select(func.count(Message.id)).filter_by(project_id=actor.project_id, status="given_up")
    ).one()


def deliver_again(actor: Actor, message_id: int) -> Message:
    message = db.session.scalar(select_deliveries(actor).filter_by(id=message_id))
    if message is None:
        raise not_found("delivery")
    if message.channel == LINK_CHANNEL:
        require_live(actor.get(PeerLink, message.channel_id))
    if message.status == "withdrawn":
        raise Refusal("DELIVERY_WITHDRAWN", "This was withdrawn, because its receiver was removed.", status=409)
    send_again(message)
    return message
