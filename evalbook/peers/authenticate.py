"""Which link a request came over."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from marshmallow import ValidationError
from sqlalchemy import select

from evalbook.accounts.access import Actor
from evalbook.accounts.models import Project
from evalbook.peers.models import PeerLink
from evalbook.peers.schemas import Envelope
from evalbook.peers.signing import SIGNATURE_HEADERS, is_signed_by
from evalbook.platform.database import db
from evalbook.rules.refusal import Refusal
from evalbook.rules.values import JsonObject, parse


@dataclass(frozen=True)
class Peer:
    """A peer whose request was verified. It acts in the link's project as a member."""

    link: PeerLink
    actor: Actor


def authenticate(route: str, header: Callable[[str], str | None], read: Callable[[], bytes]) -> tuple[Peer, JsonObject]:
    """The sender and its whole message. Every failure looks the same, so that none says which links exist."""
    headers = {name: header(name) or "" for name in SIGNATURE_HEADERS}
    if not (all(headers.values()) and headers["webhook-id"].startswith(f"{route}:")):
        raise _unauthenticated()
    content = read()
    try:
        message = parse(content.decode())
        envelope = Envelope().load(message)
    except ValueError, ValidationError:
        raise _unauthenticated() from None
    link = _live_link(envelope)
    if link is None or not is_signed_by(link, headers, content):
        raise _unauthenticated()
    project = db.session.get_one(Project, link.project_id)
    actor = Actor(project.organization_id, project.id, "member", f"{link.name}, user {envelope['sub']}")
    return Peer(link, actor), message


def _live_link(envelope: Mapping[str, JsonObject]) -> PeerLink | None:
    ids = {name: envelope[name] for name in ("project_id", "organization_id")}
    return db.session.scalar(select(PeerLink).filter_by(revoked_at=None, **ids, **envelope["origin"]))


def _unauthenticated() -> Refusal:
    message = (
        "Sign the request as Standard Webhooks with a live link's secret, the present time and a webhook-id that "
        "starts with the route's name and a colon. Send that link's organization_id, project_id and origin, and a sub."
    )
    return Refusal("UNAUTHENTICATED", message, status=401)
