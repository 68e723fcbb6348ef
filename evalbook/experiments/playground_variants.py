"""Prompts that are kept under a name, to be tried or compared again."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from evalbook.accounts.access import Actor
from evalbook.accounts.models import InProject, Project
from evalbook.platform.columns import IDS_NEVER_REUSED, CreatedAt, JsonText
from evalbook.platform.database import add, db, lock, transaction
from evalbook.rules.refusal import invalid_field
from evalbook.rules.validation import Name, load
from evalbook.rules.values import JsonObject, json_equal
from evalbook.targets.manage import model_named
from evalbook.targets.schemas import PromptSchema

MOST_SAVED = 200


class SavedVariant(InProject):
    """It never changes, so that a name in an experiment means one prompt."""

    __tablename__ = "saved_variants"
    __table_args__ = (UniqueConstraint("project_id", "name"), IDS_NEVER_REUSED)

    name: Mapped[str]
    prompt: Mapped[Any] = mapped_column(JsonText)
    created_by: Mapped[str]
    created_at: Mapped[CreatedAt]


class NamedPrompt(PromptSchema):
    name = Name(required=True)


def saved_variants(actor: Actor) -> Sequence[SavedVariant]:
    return db.session.scalars(actor.select(SavedVariant).order_by(SavedVariant.id.desc())).all()


def save_variant(actor: Actor, given: JsonObject) -> SavedVariant:
    """Saving the same prompt under its name again changes nothing."""
    actor.require("admin", "save a variant")
    prompt = load(NamedPrompt(), given)
    name = prompt.pop("name")
    model_named(actor, prompt["model"])
    with transaction():
        lock(db.session.get_one(Project, actor.project_id))
        saved = {variant.name: variant for variant in saved_variants(actor)}
        if name in saved and json_equal(saved[name].prompt, prompt):
            return saved[name]
        if name in saved:
            raise invalid_field("name", "Another prompt is saved under this name. Give this one its own.", "NAME_TAKEN")
        if len(saved) >= MOST_SAVED:
            raise invalid_field(
                "name", f"A project keeps at most {MOST_SAVED} variants. Delete one first.", "TOO_LARGE"
            )
        return add(SavedVariant(project_id=actor.project_id, name=name, prompt=prompt, created_by=actor.name))


def delete_variant(actor: Actor, variant_id: int) -> None:
    actor.require("admin", "delete a variant")
    with transaction():
        db.session.delete(actor.get(SavedVariant, variant_id))
