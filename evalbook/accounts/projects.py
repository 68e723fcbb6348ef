"""Creating, naming and listing organizations and projects."""

from collections.abc import Sequence

from sqlalchemy import select

from evalbook.accounts.access import Actor
from evalbook.accounts.models import Membership, Organization, Person, Project
from evalbook.platform.bulk import insert_if_absent
from evalbook.platform.database import add, db, lock, transaction
from evalbook.rules.refusal import invalid_field

DEFAULT_PROJECT, DEMO_PROJECT = "Default", "Demo"


def first_organization() -> Organization:
    """The organization that the command line works in, made on first use."""
    first = select(Organization).order_by(Organization.id).limit(1)
    if organization := db.session.scalar(first):
        return organization
    with transaction():
        return db.session.scalar(first) or add(Organization(name="Workspace"))


def ensure_project(name: str) -> Project:
    """The first organization's project of this name, made if it is new."""
    values = {"organization_id": first_organization().id, "name": name}
    named = select(Project).filter_by(**values)
    if not db.session.scalar(named):
        with transaction():
            insert_if_absent(Project, **values)
    return db.session.scalars(named).one()


def has_projects() -> bool:
    return db.session.scalar(select(Project.id).limit(1)) is not None


def projects_of(person: Person) -> Sequence[Project]:
    organizations = select(Membership.organization_id).filter_by(person_id=person.id)
    return db.session.scalars(
        select(Project)
        .where(Project.organization_id.in_(organizations), Project.deleted_at.is_(None))
        .order_by(Project.id)
    ).all()


def create_organization(actor: Actor, founder: Person, name: str) -> Project:
    """A new organization with `founder` as its admin. Returns its first project."""
    actor.require("admin", "create an organization")
    with transaction():
        organization = add(Organization(name=name))
        add(Membership(organization_id=organization.id, person_id=founder.id, role="admin"))
        return add(Project(organization_id=organization.id, name=DEFAULT_PROJECT))


def rename_organization(actor: Actor, name: str) -> None:
    actor.require("admin", "rename the organization")
    with transaction():
        db.session.get_one(Organization, actor.organization_id).name = name


def create_project(actor: Actor, name: str) -> Project:
    actor.require("admin", "create a project")
    with transaction():
        _reserve_name(actor, name)
        return add(Project(organization_id=actor.organization_id, name=name))


def rename_project(actor: Actor, name: str) -> None:
    actor.require("admin", "rename a project")
    with transaction():
        project = db.session.get_one(Project, actor.project_id)
        if project.name != name:
            _reserve_name(actor, name)
            project.name = name


def _reserve_name(actor: Actor, name: str) -> None:
    lock(db.session.get_one(Organization, actor.organization_id))
    if db.session.scalar(select(Project.id).filter_by(organization_id=actor.organization_id, name=name)):
        raise invalid_field("name", "Another project has this name.", "NAME_TAKEN")
