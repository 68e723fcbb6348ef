"""A run with no server: the API's routes and jobs, inside this process, on the data folder."""

from dataclasses import replace
from importlib import import_module

from sqlalchemy import select

from evalbook.accounts.access import operator_as_actor
from evalbook.accounts.projects import DEFAULT_PROJECT, ensure_project
from evalbook.accounts.schemas import NameSchema
from evalbook.api.routing import LOCAL_ACTOR
from evalbook.application import create_api_app
from evalbook.cli.running.place import Place
from evalbook.client import Client
from evalbook.client.in_process import InProcessAdapter
from evalbook.client.shapes import Evaluation
from evalbook.evaluations.leases import MOST_INTERRUPTIONS, release_lease
from evalbook.evaluations.models import Lease
from evalbook.platform.database import db
from evalbook.platform.settings import Settings
from evalbook.rules.validation import load


class DataFolder(Place):
    activates_versions = True

    def __init__(self, project: str | None) -> None:
        name = load(NameSchema(), {"name": DEFAULT_PROJECT if project is None else project})["name"]
        self._app = create_api_app(replace(Settings.from_environment(), redis_url=None))
        with self._app.app_context():
            actor = operator_as_actor(ensure_project(name), "the command line")
        super().__init__(Client("http://localhost", adapter=InProcessAdapter(self._app, {LOCAL_ACTOR: actor})))

    def link(self, evaluation: Evaluation) -> None:
        return None

    def revive(self, evaluation_id: int) -> None:
        """No sweeper runs here, so do the job again, in this thread, where a lasting fault ends the command.

        There are enough attempts for the evaluation to be given up, and for its report to say so.
        """
        for attempts_left in reversed(range(MOST_INTERRUPTIONS + 1)):
            try:
                with self._app.app_context():
                    for lease_id in db.session.scalars(select(Lease.id).filter_by(evaluation_id=evaluation_id)).all():
                        release_lease(lease_id, interrupted=True, only_if_expired=True)
                    import_module("evalbook.jobs.evaluations").run_evaluation(evaluation_id)
                return
            except Exception:
                if not attempts_left:
                    raise
