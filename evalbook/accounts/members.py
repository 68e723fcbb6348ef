"""The people of an organization and their roles."""

from collections.abc import Sequence

from sqlalchemy import select

from evalbook.accounts.access import Actor
from evalbook.accounts.invitations import withdraw_invitations_of
from evalbook.accounts.models import Membership, Organization, Person
from evalbook.platform.database import db, lock, transaction
from evalbook.rules.refusal import Refusal, not_found


def members_of(actor: Actor) -> Sequence[Membership]:
    query = select(Membership).filter_by(organization_id=actor.organization_id)
    return db.session.scalars(query.order_by(Membership.person_id)).all()


def change_role(actor: Actor, person_id: int, role: str | None) -> None:
    """With no role, the person is removed from the organization."""
    actor.require("admin", "change who may do what")
    with transaction():
        lock(db.session.get_one(Organization, actor.organization_id))
        membership = db.session.get(Membership, (actor.organization_id, person_id))
        if membership is None:
            raise not_found("person")
        if membership.role == "admin" and role != "admin":
            # Or they could come back through a link that they kept.
            withdraw_invitations_of(membership.person, actor.organization_id)
        if role is None:
            db.session.delete(membership)
        else:
            membership.role = role
        if not any(member.role == "admin" for member in members_of(actor)):
            raise Refusal("LAST_ADMIN", "An organization needs an admin. Make someone else one first.", status=409)


def rename_person(person: Person, name: str) -> None:
    with transaction():
        person.name = name
