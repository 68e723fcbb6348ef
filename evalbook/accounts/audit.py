"""The audit log: who did what, written in the transaction that did it."""

from typing import Any

from flask import g, has_request_context, request
from marshmallow import fields, validate
from sqlalchemy import Engine, insert, select

from evalbook.accounts.access import Actor
from evalbook.accounts.models import AuditEntry, Membership, Organization, Person, Project
from evalbook.platform.database import db, transaction
from evalbook.platform.logs import request_id
from evalbook.platform.paging import Page, page_of
from evalbook.rules.validation import Name, StrictSchema
from evalbook.rules.values import JsonObject

KINDS = (
    *("sign_in", "person", "member", "invitation", "identity", "key", "organization", "project", "suite"),
    *("link", "delivery", "runner", "repository", "binding", "model", "capture_policy", "online_rule"),
    *("experiment", "saved_variant", "proposal", "impact_settings", "legacy_scorer", "installation"),
)
COMMAND_LINE, VISITOR = "the command line", "someone not signed in"


class AuditFilter(StrictSchema):
    kind = fields.String(load_default=None, validate=validate.OneOf(KINDS))
    actor = Name(load_default=None, metadata={"description": "Part of a person's e-mail address or a key's name."})


def attribute_to(who: Person | Actor | None) -> None:
    """Whose doing the rest of this request is. A person goes by their address, since anyone may take any name."""
    if isinstance(who, Person):
        g.doer = who.email, f"person:{who.id}"
    else:
        g.doer = who and (who.name, who.key_id and f"key:{who.key_id}")


def entry_values(action: str, organization_id: int, **about: Any) -> JsonObject:
    """`action` is a kind and a verb, such as `key.revoked`."""
    in_request = has_request_context()
    actor, actor_id = g.get("doer") or (VISITOR if in_request else COMMAND_LINE, None)
    origin = {"address": request.remote_addr if in_request else None, "request_id": request_id()}
    values: JsonObject = {"organization_id": organization_id, "actor": actor, "actor_id": actor_id, "detail": {}}
    return values | {"kind": action.partition(".")[0], "action": action} | origin | about


def record(action: str, organization_id: int, **about: Any) -> None:
    """Add an entry to the open transaction. It goes by the connection, so that it can be written during a flush."""
    db.session.connection().execute(insert(AuditEntry), entry_values(action, organization_id, **about))


def record_in_project(action: str, project_id: int, **about: Any) -> None:
    owner = select(Project.organization_id).filter_by(id=project_id)
    record(action, db.session.connection().execute(owner).scalar_one(), project_id=project_id, **about)


def record_about_person(action: str, person_id: int, **detail: Any) -> None:
    """Each of the person's organizations is told. Of someone who is in none, the installation's own is."""
    connection = db.session.connection()
    email = connection.scalar(select(Person.email).filter_by(id=person_id))
    joined = connection.scalars(select(Membership.organization_id).filter_by(person_id=person_id)).all()
    for organization_id in joined or operators_organization():
        record(action, organization_id, subject_id=person_id, subject=email, detail=detail)


def record_about_installation(action: str, **detail: Any) -> None:
    with transaction():
        for organization_id in operators_organization():
            record(action, organization_id, detail=detail)


def record_in_copy(action: str, copy: Engine) -> None:
    with copy.begin() as connection:
        for organization_id in operators_organization():
            connection.execute(insert(AuditEntry), entry_values(action, organization_id))


def operators_organization() -> list[int]:
    """The first organization, or none in an empty database."""
    return list(db.session.connection().scalars(select(Organization.id).order_by(Organization.id).limit(1)))


def audit_page(
    reader: Actor, *, project_id: int | None, kind: str | None, actor: str | None, after: int | None, limit: int = 50
) -> Page[AuditEntry]:
    """Newest first. With no project, all of the organization's entries."""
    reader.require("admin", "read the audit log")
    wanted = {name: value for name, value in (("project_id", project_id), ("kind", kind)) if value}
    query = select(AuditEntry).filter_by(organization_id=reader.organization_id, **wanted)
    if actor:
        query = query.where(AuditEntry.actor.icontains(actor, autoescape=True))
    return page_of(query, AuditEntry.id, after=after, limit=limit, newest_first=True)
