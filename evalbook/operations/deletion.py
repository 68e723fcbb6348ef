"""Deleting a project: it is gone for everyone at once, and a job then removes its rows."""

from sqlalchemy import ColumnElement, Table, delete, select, update

from evalbook.accounts.access import Actor
from evalbook.accounts.models import ApiKey, AuditEntry, Organization, Project
from evalbook.evaluations.models import Evaluation, Lease
from evalbook.operations.schema import tables_in
from evalbook.peers.models import PeerLink
from evalbook.platform.bulk import delete_in_chunks
from evalbook.platform.compaction import note_erasure
from evalbook.platform.database import changed_rows, db, lock, transaction
from evalbook.platform.queue import enqueue
from evalbook.rules.refusal import Refusal, invalid_field
from evalbook.rules.times import now
from evalbook.verification.models import Runner


def delete_project(actor: Actor, typed_name: str) -> None:
    actor.require("admin", "delete a project")
    with transaction():
        lock(db.session.get_one(Organization, actor.organization_id))
        project = db.session.get_one(Project, actor.project_id)
        if typed_name.strip() != project.name:
            raise invalid_field("confirmation", "Type the project's name to confirm.")
        others = select(Project.id).filter_by(organization_id=project.organization_id, deleted_at=None)
        if not db.session.scalar(others.where(Project.id != project.id).limit(1)):
            raise Refusal("LAST_PROJECT", "An organization needs a project. Create another first.", status=409)
        # No name has a line break, so this frees the old one without taking any other.
        project.name, project.deleted_at = f"\n{project.id}", now()
        for model in (ApiKey, Runner):
            changed_rows(delete(model).filter_by(project_id=project.id))
        changed_rows(update(PeerLink).filter_by(project_id=project.id, revoked_at=None).values(revoked_at=now()))
        # Jobs stop when their lease is gone, and take up no evaluation that has ended.
        evaluations = select(Evaluation.id).filter_by(project_id=project.id)
        changed_rows(delete(Lease).where(Lease.evaluation_id.in_(evaluations)))
        unfinished = update(Evaluation).filter_by(project_id=project.id, verdict=None)
        changed_rows(unfinished.values(status="cancelled", ending="cancelled", accepts_outputs=False))
        enqueue("operations.purge_project", project.id)


def deleted_projects() -> list[int]:
    return list(db.session.scalars(select(Project.id).where(Project.deleted_at.is_not(None))))


def purge_project(project_id: int) -> None:
    """Remove every row. If a late write gets in between, a foreign key stops this and the sweeper starts it again."""
    if project_id not in deleted_projects():
        return
    for table in reversed(tables_in(db.session.connection())):
        if (owned := rows_of_project(table, project_id)) is None:
            continue
        for key in table.foreign_keys:
            if key.column.table is table:
                with transaction():
                    changed_rows(update(table).where(owned).values({key.parent: None}))
        if table.name == Project.__tablename__:
            # Before the last row goes, while a crash would still start this again.
            note_erasure()
        delete_in_chunks(table, owned)


def rows_of_project(table: Table, project_id: int) -> ColumnElement[bool] | None:
    """The condition that picks a project's rows, or None for a table that belongs to no project."""
    if table.name == AuditEntry.__tablename__:
        return None
    if table.name == Project.__tablename__:
        return table.c.id == project_id
    if "project_id" in table.columns:
        return table.c.project_id == project_id
    for key in sorted(table.foreign_keys, key=lambda key: (key.parent.nullable, key.parent.name)):
        parent = key.column.table
        if parent is not table and (owned := rows_of_project(parent, project_id)) is not None:
            return key.parent.in_(select(key.column).where(owned))
    return None
