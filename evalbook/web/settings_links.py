"""The Peer links tab, with what EvalBook has sent."""

from flask import flash, render_template, request
from flask.typing import ResponseReturnValue
from marshmallow import fields, validate

from evalbook.peers.deliveries import count_given_up, deliver_again, select_deliveries
from evalbook.peers.links import LinkWithSecret, create_link, revoke_link, rotate_secret, select_links
from evalbook.peers.models import PeerLink
from evalbook.peers.schemas import LinkSchema, RotationSchema
from evalbook.platform.database import db
from evalbook.platform.outbox import MESSAGE_STATUSES, Message
from evalbook.platform.paging import page_of
from evalbook.rules.refusal import Refusal
from evalbook.rules.validation import StrictSchema
from evalbook.web.forms import load_form, load_query, page_after
from evalbook.web.shell import Link, current_actor, project_blueprint, see_other

blueprint = project_blueprint("settings_links")
blueprint.add_app_template_global(count_given_up, "count_given_up_deliveries")
NAVIGATION = [Link("settings", 70, "Peer links", "settings_links.links", role="admin")]


class DeliveriesQuery(StrictSchema):
    status = fields.String(validate=validate.OneOf(MESSAGE_STATUSES))


@blueprint.get("/settings/links")
def links(issued: LinkWithSecret | None = None, refusal: Refusal | None = None) -> ResponseReturnValue:
    actor, wanted = current_actor(), load_query(DeliveriesQuery)
    found = db.session.scalars(select_links(actor).order_by(PeerLink.revoked_at.is_not(None), PeerLink.id.desc()))
    page = render_template(
        "settings/links.html",
        links={link.id: link for link in found},
        deliveries=page_of(
            select_deliveries(actor, **wanted), Message.id, after=page_after(), limit=20, newest_first=True
        ),
        status=wanted.get("status"),
        issued=issued,
        refusal=refusal,
    )
    return page, refusal.status if refusal else 200


@blueprint.post("/settings/links")
def create() -> ResponseReturnValue:
    try:
        # No redirect: the secret would have to wait in a cookie.
        return links(issued=create_link(current_actor(), **load_form(LinkSchema)))
    except Refusal as refusal:
        return links(refusal=refusal)


@blueprint.post("/settings/links/<id:link_id>/rotate")
def rotate(link_id: int) -> ResponseReturnValue:
    return links(issued=rotate_secret(current_actor(), link_id, **load_form(RotationSchema)))


@blueprint.post("/settings/links/<id:link_id>/revoke")
def revoke(link_id: int) -> ResponseReturnValue:
    revoke_link(current_actor(), link_id)
    flash("The link was revoked. Nothing crosses it any more.")
    return see_other(".links")


@blueprint.post("/settings/deliveries/<id:delivery_id>/send-again")
def send_again(delivery_id: int) -> ResponseReturnValue:
    flash(f"“{deliver_again(current_actor(), delivery_id).title}” is on its way again.")
    return see_other(".links", status=request.args.get("status"))
