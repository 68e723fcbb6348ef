"""API keys. Only a hash is kept, so a key is shown once."""

from collections.abc import Sequence

from sqlalchemy import select

from evalbook.accounts.access import Actor
from evalbook.accounts.models import ApiKey, Project
from evalbook.platform.database import add, db, transaction
from evalbook.platform.secrets import hash_token, new_token
from evalbook.rules.refusal import Refusal


def create_key(actor: Actor, name: str, role: str) -> str:
    actor.require("admin", "create an API key")
    token = new_token("ebk")
    with transaction():
        add(
            ApiKey(
                project_id=actor.project_id,
                name=name,
                role=role,
                token_hash=hash_token(token),
                last_characters=token[-4:],
                created_by=actor.name,
            )
        )
    return token


def keys_of(actor: Actor) -> Sequence[ApiKey]:
    actor.require("admin", "see the API keys")
    return db.session.scalars(actor.select(ApiKey).order_by(ApiKey.id.desc())).all()


def revoke_key(actor: Actor, key_id: int) -> None:
    actor.require("admin", "revoke an API key")
    with transaction():
        db.session.delete(actor.get(ApiKey, key_id))


def key_as_actor(token: str) -> Actor:
    found = db.session.execute(
        select(Project.organization_id, Project.id, ApiKey.role, ApiKey.name, ApiKey.id)
        .join(ApiKey)
        .where(ApiKey.token_hash == hash_token(token))
    ).first()
    if found is None:
        message = "Send a valid API key as `Authorization: Bearer <key>`. An admin makes one in Settings."
        raise Refusal("UNAUTHENTICATED", message, status=401)
    organization_id, project_id, role, name, key_id = found
    return Actor(organization_id, project_id, role, f"key “{name}”", key_id=key_id)
