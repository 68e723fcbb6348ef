"""Who gets in by single sign-on. An identity is the provider's issuer and subject; an address opens no account."""

from typing import NamedTuple

from sqlalchemy import select

from evalbook.accounts.audit import attribute_to, record_about_installation, record_about_person
from evalbook.accounts.invitations import accept_invitation, add_person, find_invitation
from evalbook.accounts.models import Identity, Membership, Person
from evalbook.accounts.projects import first_organization
from evalbook.accounts.schemas import EmailSchema, NameSchema
from evalbook.accounts.sso_settings import require_passwords, sign_in_settings
from evalbook.platform.bulk import insert_if_absent
from evalbook.platform.database import add, db, transaction
from evalbook.rules.refusal import Refusal
from evalbook.rules.values import JsonObject


class Claims(NamedTuple):
    subject: str
    email: str | None
    is_verified: bool
    name: str | None


def read_claims(claims: JsonObject) -> Claims:
    """`claims` are those of an ID token that was validated."""
    subject, email, name = (claims.get(claim) for claim in ("sub", "email", "name"))
    if not (isinstance(subject, str) and 0 < len(subject) <= 255 and subject.isprintable()):
        raise Refusal("SSO_FAILED", "The provider did not say who you are.", status=401)
    return Claims(
        subject,
        # Some letters outside ASCII turn into ASCII ones in lower case, and so into another domain.
        email.strip().lower() if not EmailSchema().validate({"email": email}) and email and email.isascii() else None,
        claims.get("email_verified") is True or claims.get("email_verified") == "true",
        name.strip() if not NameSchema().validate({"name": name}) and name else None,
    )


def sign_in_with(claims: Claims, invitation_token: str | None) -> Person:
    known = select(Person).join(Identity).filter_by(issuer=sign_in_settings().issuer, subject=claims.subject)
    try:
        with transaction():
            if person := db.session.scalar(known):
                if invitation_token:
                    accept_invitation(invitation_token, person)
            else:
                person = _admit_newcomer(claims, invitation_token)
            attribute_to(person)
            record_about_person("sign_in.succeeded", person.id, method="sso")
    except Refusal as refusal:
        attribute_to(None)
        record_about_installation("sign_in.failed", method="sso", reason=refusal.code, email=claims.email)
        raise
    return person


def _admit_newcomer(claims: Claims, invitation_token: str | None) -> Person:
    if invitation_token:
        find_invitation(invitation_token)
    elif not _may_join_by_domain(claims):
        message = (
            "You have no account here yet. Ask an admin for an invitation link. "
            "If you have a password, sign in with it, then link this sign-in under Settings → Your account."
        )
        raise Refusal("NOT_INVITED", message, status=403)
    if claims.email is None:
        raise Refusal("NO_EMAIL", "The provider gave no usable e-mail address, and an account needs one.", status=403)
    person = add_person(claims.email, claims.name or claims.email, None)
    if person is None:
        message = (
            "An account already has this address. "
            "Sign in to it with its password, then link this sign-in under Settings → Your account."
        )
        raise Refusal("EMAIL_TAKEN", message, status=409)
    if invitation_token:
        accept_invitation(invitation_token, person)
    else:
        # Only ever for a new account, so that someone who was removed does not walk back in.
        add(Membership(organization_id=first_organization().id, person_id=person.id, role="viewer"))
    link_identity(person, claims)
    return person


def _may_join_by_domain(claims: Claims) -> bool:
    if not (claims.email and claims.is_verified and claims.email.rpartition("@")[2] in sign_in_settings().domains):
        return False
    # Once anyone has an account, no start prints the first admin's link.
    admins = select(Membership).filter_by(organization_id=first_organization().id, role="admin")
    return db.session.scalar(admins.limit(1)) is not None


def identity_of(person: Person) -> Identity | None:
    return db.session.scalar(select(Identity).filter_by(person_id=person.id, issuer=sign_in_settings().issuer))


def link_identity(person: Person, claims: Claims) -> None:
    identity = {"person_id": person.id, "issuer": sign_in_settings().issuer, "subject": claims.subject}
    with transaction():
        if not (insert_if_absent(Identity, **identity) or db.session.scalar(select(Identity).filter_by(**identity))):
            message = "That sign-in belongs to another account, or this account is already linked to another."
            raise Refusal("ALREADY_LINKED", message, status=409)


def unlink_identity(person: Person) -> None:
    require_passwords()
    with transaction():
        if person.password_hash is None:
            raise Refusal("NO_PASSWORD", "You have no password, so this is your only way in.", status=409)
        if identity := identity_of(person):
            db.session.delete(identity)
