"""Answering a repeated request as the first was answered."""

from collections.abc import Callable
from datetime import timedelta

from sqlalchemy import select, update

from evalbook.accounts.access import Actor
from evalbook.accounts.models import RememberedAnswer
from evalbook.platform.bulk import delete_in_chunks, insert_if_absent
from evalbook.platform.database import changed_rows, db, transaction
from evalbook.platform.secrets import decrypt, encrypt, hash_token
from evalbook.rules.refusal import Refusal
from evalbook.rules.times import now
from evalbook.rules.values import Json, decode, encode

REMEMBERED_DAYS = 7


def key_reused() -> Refusal:
    message = "This idempotency key was used for a different request. Send a new key."
    return Refusal("IDEMPOTENCY_KEY_REUSED", message, status=409)


def answer_once(actor: Actor, key: str, request_digest: str, create: Callable[[], Json], *, atomic: bool) -> Json:
    """Call `create` for the first request with this key, and replay its answer to the others.

    An `atomic` one commits together with its key. Any other is too long for one transaction, and
    must itself be safe to run twice.
    """
    identity = {"project_id": actor.project_id, "key_hash": hash_token(key)}
    remembered = select(RememberedAnswer).filter_by(**identity)
    if not db.session.scalar(remembered):
        answer = None if atomic else create()
        with transaction():
            if insert_if_absent(RememberedAnswer, request_digest=request_digest, **identity):
                answer = create() if atomic else answer
                changed_rows(update(RememberedAnswer).filter_by(**identity).values(answer=encrypt(encode(answer))))
                return answer
    earlier = db.session.scalars(remembered).one()
    if earlier.request_digest != request_digest:
        raise key_reused()
    return decode(earlier.answer and decrypt(earlier.answer))


def forget_old_answers() -> None:
    old = RememberedAnswer.created_at < now() - timedelta(days=REMEMBERED_DAYS)
    if db.session.scalar(select(RememberedAnswer.project_id).where(old).limit(1)):
        delete_in_chunks(RememberedAnswer, old)
