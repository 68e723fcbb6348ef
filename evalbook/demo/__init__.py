"""The sample project of `serve --demo`.

Each module here is a step with an `add(actor)`, taken in the order of the modules' names. A finished step is
never taken again. An interrupted one is, so `add` must be safe to repeat.
"""

import json
from dataclasses import asdict, dataclass, field
from itertools import count
from pathlib import Path

from sqlalchemy import select

from evalbook.accounts.access import operator_as_actor
from evalbook.accounts.models import Project
from evalbook.accounts.projects import DEMO_PROJECT, first_organization
from evalbook.platform.database import add, db, transaction
from evalbook.platform.discovery import modules_of
from evalbook.platform.settings import ASSETS, current_settings

DEMO_FILES = ASSETS / "examples" / "demo"


@dataclass
class _Progress:
    project_id: int
    # Tells the project from one with the same id in another database.
    created_at: str
    finished_steps: list[str] = field(default_factory=list)

    def save(self) -> None:
        draft = _progress_path().with_suffix(".new")
        draft.write_text(json.dumps(asdict(self)))
        draft.replace(_progress_path())


def _progress_path() -> Path:
    return current_settings().data_dir / "demo.json"


def reserve_demo_project() -> tuple[Project, _Progress] | None:
    """The demo's project, whatever it is called by now, or None once it was deleted. This queues nothing."""
    if _progress_path().exists():
        progress = _Progress(**json.loads(_progress_path().read_text()))
        project = db.session.get(Project, progress.project_id)
        if progress.finished_steps and (project is None or project.deleted_at):
            return None
        if project and project.created_at.isoformat() == progress.created_at:
            return project, progress
    with transaction():
        organization_id = first_organization().id
        taken = set(db.session.scalars(select(Project.name).filter_by(organization_id=organization_id)))
        names = (f"{DEMO_PROJECT} {number}" if number > 1 else DEMO_PROJECT for number in count(1))
        project = add(Project(organization_id=organization_id, name=next(name for name in names if name not in taken)))
        progress = _Progress(project.id, project.created_at.isoformat())
        # Before the commit, so that an interruption cannot leave a project that nothing remembers.
        progress.save()
    return project, progress


def add_demo() -> None:
    """Take the steps that remain. They queue work and wait for it, so this needs a process of its own."""
    reserved = reserve_demo_project()
    if reserved is None:
        return
    project, progress = reserved
    actor = operator_as_actor(project, "the demo")
    for step in modules_of(__name__):
        name = step.__name__.rpartition(".")[2]
        if name not in progress.finished_steps:
            step.add(actor)
            progress.finished_steps.append(name)
            progress.save()
