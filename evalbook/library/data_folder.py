"""A run with no server: the API's routes and jobs, inside this process, on the data folder."""

import fcntl
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from importlib import import_module

from sqlalchemy import select

from evalbook.accounts.access import operator_as_actor
from evalbook.accounts.projects import DEFAULT_PROJECT, ensure_project
from evalbook.accounts.schemas import NameSchema
from evalbook.api.routing import LOCAL_ACTOR
from evalbook.application import create_api_app
from evalbook.client import Client
from evalbook.client.in_process import InProcessAdapter
from evalbook.client.shapes import Evaluation
from evalbook.client.transport import Transport
from evalbook.evaluations.leases import MOST_INTERRUPTIONS, release_lease
from evalbook.evaluations.models import Evaluation as Stored
from evalbook.evaluations.models import Lease
from evalbook.library.borrowed_targets import delete_unneeded_targets, pause_calls
from evalbook.library.place import Place
from evalbook.platform.database import db
from evalbook.platform.settings import Settings
from evalbook.rules.refusal import Refusal
from evalbook.rules.validation import load
from evalbook.targets.models import ModelConnection
from evalbook.verification.runners import register_runner, revoke_runner
from evalbook.verification.tasks import take_back_expired
lazy from evalbook.library.workshop import Workshop
lazy from evalbook.runner.limits import Limits

_NO_ADDRESS = "http://localhost"
_BETWEEN_LOOKS_SECONDS = 0.25
_ATTEMPTS = 4 * MOST_INTERRUPTIONS


class DataFolder(Place):
    activates_versions = calls_targets = True

    def __init__(self, project: str | None, *, unisolated: bool = False) -> None:
        name = load(NameSchema(), {"name": DEFAULT_PROJECT if project is None else project})["name"]
        # It acts as its user, and may reach what the user's suite file names.
        settings = replace(Settings.from_environment(), redis_url=None, allow_hosts=("*",))
        self._targets_lock = settings.data_dir / "targets.lock"
        self._app = create_api_app(settings)
        with self._app.app_context():
            self._actor = operator_as_actor(ensure_project(name), "the command line")
        self._adapter = InProcessAdapter(self._app, {LOCAL_ACTOR: self._actor})
        super().__init__(Client(_NO_ADDRESS, adapter=self._adapter))
        self._unisolated = unisolated
        self._workshop: Workshop | None = None
        self._runner_thread: Future[None] | None = None

    def expect_commands(self) -> None:
        self._workshop = Workshop(Limits(), unisolated=self._unisolated)

    @contextmanager
    def executing_commands(self, evaluation_id: int) -> Iterator[None]:
        """With a runner of this process, registered for as long as the run lasts."""
        if self._workshop is None:
            yield
            return
        with self._app.app_context():
            registered, token = register_runner(self._actor, "evalbook run", self._workshop.sandbox.isolation)
            runner_id = registered.id
        runner = self._workshop.runner(Transport(_NO_ADDRESS, token, self._adapter), evaluation_id=evaluation_id)
        try:
            with ThreadPoolExecutor(1) as pool:
                self._runner_thread = pool.submit(runner.work)
                try:
                    yield
                finally:
                    runner.stop()
        finally:
            with self._app.app_context():
                revoke_runner(self._actor, runner_id)

    @contextmanager
    def saving_targets(self, *, needed: bool) -> Iterator[None]:
        """Or a run beside this one could delete them, or put its own model under the same name."""
        with self._targets_lock.open("a") as lock:
            if needed:
                fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    def is_borrowed(self, model_id: int) -> bool:
        with self._app.app_context():
            return self._actor.get(ModelConnection, model_id).created_by == self._actor.name

    def forget_targets(self) -> None:
        with self.saving_targets(needed=True), self._app.app_context():
            delete_unneeded_targets(self._actor)

    def conclude(self, experiment_id: int) -> None:
        with self._app.app_context():
            import_module("evalbook.jobs.experiments").conclude_experiment(experiment_id)

    def pause(self, evaluation_ids: list[int]) -> None:
        with self._app.app_context():
            pause_calls(evaluation_ids)

    def link(self, evaluation: Evaluation) -> None:
        return None

    def sleep(self, seconds: float) -> None:
        """Each look takes the interpreter from this process's own jobs, and the end of one is the time to look."""
        if not self._app.extensions["queue"].wait_for_a_job(max(seconds, _BETWEEN_LOOKS_SECONDS)):
            super().sleep(seconds)

    def revive(self, evaluation_id: int) -> None:
        """No sweeper runs here, so do the job again, in this thread, where a lasting fault ends the command.

        There are enough attempts for the evaluation to be given up, and for its report to say so.
        """
        if self._runner_thread and self._runner_thread.done():
            self._runner_thread.result()
        fault: Exception = Refusal("STUCK", f"Evaluation {evaluation_id} keeps failing, as shown above.", status=500)
        for _ in range(_ATTEMPTS):
            try:
                with self._app.app_context():
                    take_back_expired()
                    for lease_id in db.session.scalars(select(Lease.id).filter_by(evaluation_id=evaluation_id)).all():
                        release_lease(lease_id, interrupted=True, only_if_expired=True)
                    import_module("evalbook.jobs.evaluations").run_evaluation(evaluation_id)
                    # The job may only have made way for a thread that keeps failing at the same step.
                    if db.session.scalars(select(Stored.interruptions).filter_by(id=evaluation_id)).one() <= _ATTEMPTS:
                        return
            except Exception as error:
                fault = error
        raise fault
