"""Registering runners, knowing them by their tokens, and knowing which are online."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import select, update

from evalbook.accounts.access import Actor
from evalbook.platform.database import add, changed_rows, db, transaction
from evalbook.platform.secrets import hash_token, new_token
from evalbook.rules.refusal import Refusal
from evalbook.rules.times import now
from evalbook.verification.models import SEEN_EVERY, Runner
from evalbook.verification.tasks import give_back_tasks


class Visit(NamedTuple):
    """A runner during one request. `isolation` is the lesser of what it says and what it was registered with."""

    runner_id: int
    project_id: int
    name: str
    isolation: str


def register_runner(actor: Actor, name: str, isolation: str) -> tuple[Runner, str]:
    """Only the token's hash is kept, so it is shown once."""
    actor.require("admin", "register a runner")
    token = new_token("ebr")
    runner = Runner(
        project_id=actor.project_id, name=name, isolation=isolation, token_hash=hash_token(token), created_by=actor.name
    )
    with transaction():
        return add(runner), token


def revoke_runner(actor: Actor, runner_id: int) -> None:
    actor.require("admin", "revoke a runner")
    with transaction():
        db.session.delete(actor.get(Runner, runner_id))
        give_back_tasks(actor.project_id, runner_id)


def runners_of(project_id: int) -> Sequence[Runner]:
    return db.session.scalars(select(Runner).filter_by(project_id=project_id).order_by(Runner.id)).all()


def runner_with_token(token: str) -> Runner:
    runner = db.session.scalar(select(Runner).filter_by(token_hash=hash_token(token)))
    if runner is None:
        message = "This runner token is unknown or was revoked. An admin makes one in Settings, under Runners."
        raise Refusal("UNAUTHENTICATED", message, status=401)
    return runner


def note_visit(runner: Runner, stated_isolation: str, *, is_available: bool) -> Visit:
    isolation = runner.isolation if stated_isolation == "container" else stated_isolation
    visit = Visit(runner.id, runner.project_id, runner.name, isolation)
    working_as = isolation if is_available else None
    if runner.working_as != working_as or runner.seen_at is None or runner.seen_at < now() - SEEN_EVERY:
        with transaction():
            changed_rows(update(Runner).filter_by(id=visit.runner_id).values(working_as=working_as, seen_at=now()))
    return visit


def has_isolated_runner_online(project_id: int) -> bool:
    return any(runner.online and runner.working_as == "container" for runner in runners_of(project_id))
