"""The repositories that a project's evaluations may name. Only runners ever see a clone URL's credentials."""

from collections.abc import Sequence

from evalbook.accounts.access import Actor
from evalbook.platform.bulk import insert_if_absent
from evalbook.platform.database import db, transaction
from evalbook.platform.secrets import encrypt
from evalbook.rules.clone_urls import read_clone_url
from evalbook.rules.refusal import Refusal, invalid_field, suggest
from evalbook.rules.values import Json, excerpt
from evalbook.verification.models import Repository


def register_repository(actor: Actor, full_name: str, clone_url: str) -> Repository:
    actor.require("admin", "register a repository")
    identity = {"project_id": actor.project_id, "full_name": full_name}
    with transaction():
        if not insert_if_absent(Repository, **identity, **_url_columns(clone_url), created_by=actor.name):
            message = f"“{full_name}” is already registered. Change its clone URL, or remove it first."
            raise Refusal("NAME_TAKEN", message, status=409, fields={"full_name": [message]})
        return db.session.scalars(actor.select(Repository).filter_by(full_name=full_name)).one()


def change_clone_url(actor: Actor, repository_id: int, clone_url: str) -> Repository:
    actor.require("admin", "change a repository")
    with transaction():
        repository = actor.get(Repository, repository_id)
        for column, value in _url_columns(clone_url).items():
            setattr(repository, column, value)
        return repository


def remove_repository(actor: Actor, repository_id: int) -> None:
    actor.require("admin", "remove a repository")
    with transaction():
        db.session.delete(actor.get(Repository, repository_id))


def repositories_of(actor: Actor) -> Sequence[Repository]:
    return db.session.scalars(actor.select(Repository).order_by(Repository.full_name)).all()


def require_registered(actor: Actor, full_name: Json) -> None:
    field = "subject.repository_full_name"
    if not isinstance(full_name, str):
        raise invalid_field(field, "Name the repository that holds the commit, such as acme/api.")
    names = [repository.full_name for repository in repositories_of(actor)]
    if full_name not in names:
        problem = (
            f"{excerpt(full_name)} is not registered in this project. An admin adds it in Settings, under Runners."
        )
        raise invalid_field(field, f"{problem} {suggest(full_name, names)}" if names else problem, "UNKNOWN_REPOSITORY")


def _url_columns(clone_url: str) -> dict[str, str]:
    return {"encrypted_url": encrypt(clone_url), "shown_url": read_clone_url(clone_url).address}
