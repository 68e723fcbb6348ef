"""Making links, rotating their secrets and revoking them. A secret is shown once."""

from datetime import timedelta
from typing import NamedTuple

from sqlalchemy import Select

from evalbook.accounts.access import Actor
from evalbook.accounts.models import Project
from evalbook.peers.addresses import as_base_url
from evalbook.peers.models import LINK_CHANNEL, PeerLink
from evalbook.peers.signing import new_secret
from evalbook.platform.database import add, db, lock, transaction
from evalbook.platform.outbox import withdraw_messages
from evalbook.platform.secrets import encrypt
from evalbook.rules.refusal import Refusal, invalid_field
from evalbook.rules.times import now
lazy from evalbook.platform.outbound import check_url


class LinkWithSecret(NamedTuple):
    link: PeerLink
    secret: str


def create_link(actor: Actor, *, app: str, workspace_id: str, organization_id: int, base_url: str) -> LinkWithSecret:
    actor.require("admin", "link a peer")
    base_url, secret = as_base_url(base_url), new_secret()
    check_url(base_url, "base_url")
    identity = {"app": app, "workspace_id": workspace_id, "organization_id": organization_id}
    with transaction():
        lock(db.session.get_one(Project, actor.project_id))
        if db.session.scalar(actor.select(PeerLink).filter_by(revoked_at=None, **identity)):
            problem = "This workspace is already linked. Rotate that link's secret, or revoke it first."
            raise invalid_field("workspace_id", problem, "ALREADY_LINKED")
        link = PeerLink(project_id=actor.project_id, base_url=base_url, created_by=actor.name, **identity)
        link.secret_encrypted = encrypt(secret)
        return LinkWithSecret(add(link), secret)


def select_links(actor: Actor) -> Select[PeerLink]:
    actor.require("admin", "see the peer links")
    return actor.select(PeerLink)


def live_links(actor: Actor) -> list[PeerLink]:
    return list(db.session.scalars(actor.select(PeerLink).filter_by(revoked_at=None).order_by(PeerLink.id)))


def rotate_secret(actor: Actor, link_id: int, *, overlap_hours: int) -> LinkWithSecret:
    """During the overlap both secrets are accepted and both sign, so the peer can change over at its leisure."""
    actor.require("admin", "rotate a link's secret")
    secret = new_secret()
    with transaction():
        link = actor.get(PeerLink, link_id)
        lock(link)
        require_live(link)
        if overlap_hours and link.is_rotating:
            # A reloaded form would otherwise push out the secret that the peer still uses.
            message = (
                "The last rotation is still overlapping. Wait for it to end, or replace the secret with no overlap."
            )
            raise Refusal("ROTATION_UNDER_WAY", message, status=409)
        link.old_secret_encrypted = link.secret_encrypted if overlap_hours else None
        link.old_secret_expires_at = now() + timedelta(hours=overlap_hours) if overlap_hours else None
        link.secret_encrypted = encrypt(secret)
    return LinkWithSecret(link, secret)


def revoke_link(actor: Actor, link_id: int) -> PeerLink:
    actor.require("admin", "revoke a link")
    with transaction():
        link = actor.get(PeerLink, link_id)
        lock(link)
        link.revoked_at = link.revoked_at or now()
        link.secret_encrypted = link.old_secret_encrypted = link.old_secret_expires_at = None
        withdraw_messages(LINK_CHANNEL, link.id)
    return link


def require_live(link: PeerLink) -> None:
    if link.revoked_at:
        raise Refusal("LINK_REVOKED", "This link was revoked, so nothing crosses it. Make a new one.", status=409)
