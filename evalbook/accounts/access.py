"""Who is acting, in which project, and what they may do."""

import re
from dataclasses import dataclass

from sqlalchemy import Select, select

from evalbook.accounts.models import InProject, Membership, Person, Project
from evalbook.platform.database import db
from evalbook.rules.refusal import Refusal, not_found

# Weakest first.
ROLES = ("viewer", "member", "admin")


@dataclass(frozen=True)
class Actor:
    """A person or a key, acting in one project. `name` is what the things they make are signed with."""

    organization_id: int
    project_id: int
    role: str
    name: str
    person_id: int | None = None
    key_id: int | None = None

    def may(self, role: str) -> bool:
        return ROLES.index(self.role) >= ROLES.index(role)

    def require(self, role: str, to: str = "do this") -> None:
        if not self.may(role):
            message = f"It takes the {role} role to {to}, and yours is {self.role}."
            raise Refusal("FORBIDDEN", message, status=403)

    def select[Row: InProject](self, model: type[Row]) -> Select[Row]:
        return select(model).where(model.project_id == self.project_id)

    def get[Row: InProject](self, model: type[Row], row_id: int) -> Row:
        """A row of this project. Another project's row is refused just as one that does not exist."""
        row = db.session.scalar(self.select(model).where(model.id == row_id))
        if row is None:
            raise not_found(re.sub("(?<=.)([A-Z])", r" \1", model.__name__).lower())
        return row


def person_as_actor(person: Person, project_id: int) -> Actor:
    project = db.session.get(Project, project_id)
    membership = project and db.session.get(Membership, (project.organization_id, person.id))
    if not (project and membership) or project.deleted_at:
        raise not_found("project")
    return Actor(membership.organization_id, project_id, membership.role, person.name, person_id=person.id)


def operator_as_actor(project: Project, name: str) -> Actor:
    """Whoever can open the data folder is its admin."""
    return Actor(project.organization_id, project.id, "admin", name)
