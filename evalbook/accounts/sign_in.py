"""Passwords, and the throttle on guessing them."""

import secrets
from datetime import timedelta
from functools import cache

from sqlalchemy import ColumnElement, delete, func, select
from werkzeug.security import check_password_hash, generate_password_hash

from evalbook.accounts.audit import attribute_to, record_about_installation, record_about_person
from evalbook.accounts.models import Person, SignInAttempt
from evalbook.accounts.sso_settings import require_passwords
from evalbook.platform.database import add, changed_rows, db, transaction
from evalbook.platform.secrets import hash_token, new_token
from evalbook.rules.refusal import Refusal, invalid_field
from evalbook.rules.times import now

THROTTLE_MINUTES = 15
# One address locks only itself out, so that a stranger cannot easily keep a person from signing in.
_MOST_PER_PAIR, _MOST_PER_EMAIL, _MOST_PER_ADDRESS = 5, 50, 100


@cache
def _nobodys_hash() -> str:
    return generate_password_hash(new_token("nobody"))


def sign_in(email: str, password: str, address: str) -> Person:
    # Whoever was signed in here before is not the one who is trying now.
    attribute_to(None)
    person = _check_password(email, password, address)
    with transaction():
        attribute_to(person)
        record_about_person("sign_in.succeeded", person.id, method="password")
    return person


def _check_password(email: str, password: str, address: str) -> Person:
    require_passwords()
    email = email.strip().lower()
    same_email, same_address = SignInAttempt.email_hash == hash_token(email), SignInAttempt.address == address
    with transaction():
        changed_rows(
            delete(SignInAttempt).where(SignInAttempt.created_at < now() - timedelta(minutes=THROTTLE_MINUTES))
        )
        if (
            _attempts(same_email & same_address) >= _MOST_PER_PAIR
            or _attempts(same_email) >= _MOST_PER_EMAIL
            or _attempts(same_address) >= _MOST_PER_ADDRESS
        ):
            message = f"There were too many attempts. Try again in {THROTTLE_MINUTES} minutes."
            raise Refusal("TOO_MANY_ATTEMPTS", message, status=429)
        # Counted before the slow comparison, so that guesses sent together are counted too.
        add(SignInAttempt(email_hash=hash_token(email), address=address))

    person = db.session.scalar(select(Person).filter_by(email=email)) if email.isprintable() else None
    # An unknown address takes as long as a wrong password.
    matches = check_password_hash((person and person.password_hash) or _nobodys_hash(), password)
    if person is None or not matches:
        with transaction():
            if person:
                record_about_person("sign_in.failed", person.id, method="password")
            else:
                # Not what was typed, which is sometimes a password.
                record_about_installation("sign_in.failed", method="password", reason="UNKNOWN_ADDRESS")
        raise Refusal("WRONG_PASSWORD", "The e-mail address or the password is wrong.", status=401)
    with transaction():
        changed_rows(delete(SignInAttempt).where(same_email, same_address))
    return person


def _attempts(condition: ColumnElement[bool]) -> int:
    return db.session.scalars(select(func.count()).where(condition)).one()


def change_password(person: Person, address: str, *, current_password: str, new_password: str) -> None:
    """Guesses at the current password are throttled as they are when signing in."""
    try:
        _check_password(person.email, current_password, address)
    except Refusal as refusal:
        if refusal.code != "WRONG_PASSWORD":
            raise
        raise invalid_field("current_password", "This is not your password.", refusal.code) from None
    set_password(person, new_password)


def reset_password(email: str) -> str:
    """Give someone who lost their password a random one, and return it."""
    person = db.session.scalar(select(Person).filter_by(email=email.lower()))
    if person is None:
        raise invalid_field("email", "No account has this address.", "NOT_FOUND")
    password = secrets.token_urlsafe(15)
    set_password(person, password)
    with transaction():
        changed_rows(delete(SignInAttempt).filter_by(email_hash=hash_token(person.email)))
    return password


def set_password(person: Person, password: str) -> None:
    """This also ends every session of the person."""
    password_hash = generate_password_hash(password)
    with transaction():
        person.password_hash, person.session_token = password_hash, new_token("session")


def end_sessions(person: Person) -> None:
    with transaction():
        person.session_token = new_token("session")
        record_about_person("sign_in.ended", person.id)
