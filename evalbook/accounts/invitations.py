"""Single-use links, which give an account and a role."""

from collections.abc import Sequence
from datetime import timedelta

from sqlalchemy import delete, select
from werkzeug.security import generate_password_hash

from evalbook.accounts.access import Actor
from evalbook.accounts.audit import attribute_to, record
from evalbook.accounts.models import Invitation, Membership, Person
from evalbook.accounts.projects import first_organization
from evalbook.accounts.sso_settings import require_passwords
from evalbook.platform.bulk import insert_if_absent
from evalbook.platform.database import add, changed_rows, db, transaction
from evalbook.platform.secrets import hash_token, new_token
from evalbook.rules.refusal import Refusal, invalid_field, not_found
from evalbook.rules.times import now

INVITATION_DAYS = 7


def _create(organization_id: int, role: str, sender: Actor | None) -> str:
    token = new_token("invite")
    add(
        Invitation(
            organization_id=organization_id,
            role=role,
            token_hash=hash_token(token),
            invited_by=sender and sender.name,
            sender_id=sender and sender.person_id,
            expires_at=now() + timedelta(days=INVITATION_DAYS),
        )
    )
    return token


def invite(actor: Actor, role: str) -> str:
    actor.require("admin", "invite someone")
    with transaction():
        return _create(actor.organization_id, role, actor)


def invite_first_admin() -> str | None:
    """While nobody has an account, a token for the first. It replaces that of any earlier start."""
    with transaction():
        if db.session.scalar(select(Person.id).limit(1)):
            return None
        changed_rows(delete(Invitation).filter_by(invited_by=None))
        return _create(first_organization().id, "admin", None)


def open_invitations(actor: Actor) -> Sequence[Invitation]:
    query = select(Invitation).filter_by(organization_id=actor.organization_id)
    return db.session.scalars(query.where(Invitation.expires_at > now()).order_by(Invitation.id)).all()


def withdraw_invitation(actor: Actor, invitation_id: int) -> None:
    actor.require("admin", "withdraw an invitation")
    with transaction():
        if not _close("withdrawn", actor.organization_id, id=invitation_id):
            raise not_found("invitation")


def withdraw_invitations_of(person: Person, organization_id: int) -> None:
    with transaction():
        _close("withdrawn", organization_id, sender_id=person.id)


def _close(verb: str, organization_id: int, **which: int) -> bool:
    closing = delete(Invitation).filter_by(organization_id=organization_id, **which)
    closed = db.session.scalars(closing.returning(Invitation.id)).all()
    for invitation_id in closed:
        record(f"invitation.{verb}", organization_id, subject_id=invitation_id)
    return bool(closed)


def find_invitation(token: str) -> Invitation:
    query = select(Invitation).filter_by(token_hash=hash_token(token)).where(Invitation.expires_at > now())
    invitation = db.session.scalar(query)
    if invitation is None:
        raise _spent()
    return invitation


def accept_invitation(token: str, person: Person) -> int:
    """Join the organization, and return its id. Someone who is already in it keeps their role."""
    with transaction():
        invitation = find_invitation(token)
        organization_id, role = invitation.organization_id, invitation.role
        is_first_account = invitation.invited_by is None
        attribute_to(person)
        if not _close("accepted", organization_id, id=invitation.id):
            raise _spent()
        if is_first_account:
            # Web processes that started at the same moment have each put a link in their log.
            changed_rows(delete(Invitation).filter_by(invited_by=None))
        insert_if_absent(Membership, organization_id=organization_id, person_id=person.id, role=role)
        return organization_id


def sign_up(token: str, *, name: str, email: str, password: str) -> Person:
    require_passwords()
    find_invitation(token)
    password_hash = generate_password_hash(password)
    with transaction():
        person = add_person(email.lower(), name, password_hash)
        if person is None:
            raise invalid_field("email", "This address has an account. Sign in, then open the link again.")
        accept_invitation(token, person)
        return person


def add_person(email: str, name: str, password_hash: str | None) -> Person | None:
    """None if the address has an account."""
    values = {"name": name, "password_hash": password_hash, "session_token": new_token("session")}
    if not insert_if_absent(Person, email=email, **values):
        return None
    person = db.session.scalars(select(Person).filter_by(email=email)).one()
    attribute_to(person)
    return person


def _spent() -> Refusal:
    return Refusal("INVITATION_SPENT", "This link was used or has expired. Ask an admin for another.", status=404)
