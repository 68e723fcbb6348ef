from marshmallow import Schema, fields, validate

from evalbook.accounts.access import Actor
from evalbook.api.routing import PageQuery, route
from evalbook.api.shapes import Time
from evalbook.peers import links
from evalbook.peers.deliveries import deliver_again, select_deliveries
from evalbook.peers.models import PeerLink
from evalbook.peers.schemas import LinkSchema, RotationSchema
from evalbook.platform.outbox import MESSAGE_STATUSES, Message
from evalbook.platform.paging import Page, page_of
from evalbook.rules.validation import Whole
from evalbook.rules.values import JsonObject


class LinkAnswer(Schema):
    id = fields.Integer()
    project_id = fields.Integer()
    app = fields.String()
    workspace_id = fields.String()
    organization_id = fields.Integer()
    base_url = fields.String()
    created_at = Time()
    old_secret_expires_at = Time(allow_none=True)
    revoked_at = Time(allow_none=True)


class LinkSecretAnswer(LinkAnswer):
    secret = fields.String(metadata={"description": "Shown only here."})


class DeliveryAnswer(Schema):
    id = fields.Integer()
    kind = fields.String()
    about_id = fields.Integer(metadata={"description": "For a callback, the evaluation."})
    title = fields.String()
    channel = fields.String()
    channel_id = fields.Integer()
    webhook_id = fields.String()
    status = fields.String(validate=validate.OneOf(MESSAGE_STATUSES))
    attempts = fields.Integer()
    problem = fields.String(allow_none=True)
    due_at = Time(metadata={"description": "While pending, the time of the next attempt."})
    attempted_at = Time(allow_none=True)
    created_at = Time()


class DeliveriesQuery(PageQuery):
    status = fields.String(validate=validate.OneOf(MESSAGE_STATUSES))
    link_id = Whole()


def _with_secret(link: PeerLink, secret: str) -> JsonObject:
    return {**LinkAnswer().dump(link), "secret": secret}


@route("POST", "/links", role="admin", body=LinkSchema, answer=LinkSecretAnswer, status=201, once="atomic")
def create_link(actor: Actor, body: JsonObject) -> JsonObject:
    """Link a peer's workspace to this project."""
    return _with_secret(*links.create_link(actor, **body))


@route("GET", "/links", role="admin", query=PageQuery, answer=LinkAnswer)
def list_links(actor: Actor, query: JsonObject) -> Page[PeerLink]:
    """List links, revoked ones included."""
    return page_of(links.select_links(actor), PeerLink.id, **query)


@route("POST", "/links/<id:link_id>/rotate", role="admin", body=RotationSchema, answer=LinkSecretAnswer, once="atomic")
def rotate_link_secret(actor: Actor, link_id: int, body: JsonObject) -> JsonObject:
    """Give a link a new secret."""
    return _with_secret(*links.rotate_secret(actor, link_id, **body))


@route("POST", "/links/<id:link_id>/revoke", role="admin", answer=LinkAnswer)
def revoke_link(actor: Actor, link_id: int) -> PeerLink:
    """Revoke a link at once. Its undelivered messages are withdrawn."""
    return links.revoke_link(actor, link_id)


@route("GET", "/deliveries", role="admin", query=DeliveriesQuery, answer=DeliveryAnswer)
def list_deliveries(actor: Actor, query: JsonObject) -> Page[Message]:
    """List the messages that EvalBook sends, newest first."""
    after, limit = query.pop("after"), query.pop("limit")
    return page_of(select_deliveries(actor, **query), Message.id, after=after, limit=limit, newest_first=True)


@route("POST", "/deliveries/<id:delivery_id>/send-again", role="admin", answer=DeliveryAnswer, status=202)
def send_delivery_again(actor: Actor, delivery_id: int) -> Message:
    """Send a message now, with the same webhook-id, and start its retries afresh."""
    return deliver_again(actor, delivery_id)
