"""An application with no workers, on both databases, whose jobs a test runs by hand."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from threading import Barrier

import pytest
from evalbook.jobs.evaluations import run_evaluation
from sqlalchemy import update

from evalbook.accounts.access import operator_as_actor
from evalbook.accounts.projects import ensure_project
from evalbook.application import create_api_app
from evalbook.datasets.publish import publish_dataset
from evalbook.evaluations.admission import Admission
from evalbook.evaluations.admit import admit_evaluation
from evalbook.evaluations.batches import batch_from_request
from evalbook.evaluations.models import Evaluation, Lease
from evalbook.evaluations.recover import requeue_due_work
from evalbook.files.records import Records
from evalbook.platform.database import changed_rows, db, transaction
from evalbook.platform.settings import Settings
from evalbook.rules.times import now
from evalbook.rules.validation import load
from evalbook.suites.publish import create_suite
from evalbook.suites.schemas import SuiteSchema
from tests.support.api import EXACT, as_outputs

EXAMPLES = 240


class Bench:
    def __init__(self, app):
        self.app, self.actor = app, operator_as_actor(ensure_project("Races"), "Test set-up")
        dataset = publish_dataset(self.actor, "Data", Records(enumerate([{"expected": "x"}] * EXAMPLES), str))
        suite = {"name": "Suite", "modes": ["release_gate"], "dataset": {"id": dataset.dataset_id}, "checks": [EXACT]}
        self.version = create_suite(self.actor, load(SuiteSchema(), suite))

    def admit(self):
        outputs = batch_from_request(as_outputs(dict.fromkeys(range(1, EXAMPLES + 1), "x")))
        admission = Admission(version=self.version, mode="release_gate", subject={"build": 1}, outputs=outputs)
        return admit_evaluation(self.actor, admission)

    def together(self, *actions):
        start = Barrier(len(actions))

        def run(action):
            with self.app.app_context():
                start.wait()
                return action()

        with ThreadPoolExecutor(len(actions)) as pool:
            results = list(pool.map(run, actions))
        db.session.rollback()
        return results

    def drain(self, evaluation_id):
        for _ in range(100):
            db.session.rollback()
            if db.session.get(Evaluation, evaluation_id).is_finished:
                return
            run_evaluation(evaluation_id)
        raise AssertionError("The evaluation is stuck.")


@pytest.fixture(params=["sqlite", "postgresql"])
def bench(request, tmp_path):
    on_sqlite = request.param == "sqlite"
    url = f"sqlite:///{tmp_path}/races.db" if on_sqlite else request.getfixturevalue("postgresql").new_database()
    # No Redis listens there, so no job runs unless the test runs it.
    app = create_api_app(Settings(tmp_path, url, f"unix://{tmp_path}/none.sock", lease_seconds=600))
    with app.app_context():
        yield Bench(app)
        db.session.close()
        db.engine.dispose()


def let_leases_expire():
    with transaction():
        changed_rows(update(Lease).values(expires_at=now() - timedelta(seconds=1)))
    requeue_due_work()
