from sqlalchemy import select

from evalbook.evaluations.models import Lease
from evalbook.operations import deletion
from evalbook.platform import compaction
from evalbook.platform.database import db
from evalbook.platform.queue import enqueue


def purge_project(project_id: int) -> None:
    deletion.purge_project(project_id)


def compact() -> None:
    if _is_time_to_compact():
        compaction.compact()


def _is_time_to_compact() -> bool:
    # A job that cannot renew its lease meanwhile could lose it, and pay for its calls again.
    return compaction.is_compaction_due() and not db.session.scalar(select(Lease.id).limit(1))


def sweep() -> None:
    for project_id in deletion.deleted_projects():
        enqueue("operations.purge_project", project_id)
    if _is_time_to_compact():
        enqueue("operations.compact")
