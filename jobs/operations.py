from evalbook.operations import deletion
from evalbook.platform.queue import enqueue


def purge_project(project_id: int) -> None:
    deletion.purge_project(project_id)


def sweep() -> None:
    for project_id in deletion.deleted_projects():
        enqueue("operations.purge_project", project_id)
