"""Jobs are driven by hand here, on both databases, to force orders that real workers meet only rarely."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from threading import Barrier

import pytest
from evalbook.jobs.evaluations import run_evaluation
from sqlalchemy import func, select, update

from evalbook.accounts.access import operator_as_actor
from evalbook.accounts.projects import ensure_project
from evalbook.application import create_api_app
from evalbook.datasets.publish import publish_dataset
from evalbook.evaluations.admission import Admission
from evalbook.evaluations.admit import admit_evaluation
from evalbook.evaluations.batches import batch_from_request
from evalbook.evaluations.dispatch import cancel_evaluation
from evalbook.evaluations.leases import MOST_INTERRUPTIONS, LeaseLost, claim_cases, hold_lease
from evalbook.evaluations.models import CaseResult, Evaluation, Lease
from evalbook.evaluations.read import load_cases
from evalbook.evaluations.recover import requeue_due_work
from evalbook.evaluations.settle import settle_cases
from evalbook.files.records import Records
from evalbook.platform.database import add, changed_rows, db, transaction
from evalbook.platform.settings import Settings
from evalbook.reports.models import Report
from evalbook.reports.read import report_of
from evalbook.rules.evidence import Result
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


def count(model):
    return db.session.scalar(select(func.count()).select_from(model))


def let_leases_expire():
    with transaction():
        changed_rows(update(Lease).values(expires_at=now() - timedelta(seconds=1)))
    requeue_due_work()


def test_rival_jobs_never_claim_the_same_case(bench):
    evaluation_id = bench.admit().id

    def claim_all():
        with transaction():
            lease_id = add(Lease(evaluation_id=evaluation_id, expires_at=now() + timedelta(hours=1))).id
        claimed = []
        while more := claim_cases(lease_id, db.session.get(Evaluation, evaluation_id), 7):
            assert len(more) <= 7
            claimed += more
        return claimed

    claims = [case_id for claimed in bench.together(*[claim_all] * 6) for case_id in claimed]

    assert len(claims) == len(set(claims)) == EXAMPLES


def test_a_job_that_lost_its_lease_cannot_write(bench):
    evaluation = bench.admit()
    with hold_lease(evaluation.id) as lease_id:
        cases = load_cases(evaluation, claim_cases(lease_id, evaluation, 10))
        for case in cases:
            case.results["answer"] = Result("fail", 0.0, "reported", "From the job that was paused.")
        let_leases_expire()

        with pytest.raises(LeaseLost):
            settle_cases(lease_id, evaluation.id, cases)

    bench.drain(evaluation.id)
    assert report_of(evaluation).body["checks"][0]["counts"]["pass"] == count(CaseResult) == EXAMPLES


def test_a_job_delivered_many_times_at_once_gives_one_report(bench):
    evaluation = bench.admit()
    evaluation_id = evaluation.id

    bench.together(*[lambda: run_evaluation(evaluation_id)] * 8)
    bench.drain(evaluation_id)

    assert (count(Report), count(CaseResult), count(Lease)) == (1, EXAMPLES, 0)
    assert (evaluation.done, evaluation.passed, evaluation.verdict) == (EXAMPLES, EXAMPLES, "pass")


def test_gates_that_finish_together_leave_the_last_admitted_current(bench):
    ids = [bench.admit().id for _ in range(6)]

    bench.together(*[lambda evaluation_id=evaluation_id: bench.drain(evaluation_id) for evaluation_id in ids])

    statuses = [report_of(db.session.get(Evaluation, evaluation_id)).status for evaluation_id in ids]
    assert statuses == ["superseded"] * 5 + ["current"]


def test_a_cancel_that_comes_while_the_report_is_summed_up_is_in_it(bench, monkeypatch):
    from evalbook.reports import finish

    evaluation = bench.admit()
    evaluation_id, summarize = evaluation.id, finish.summarize

    def summarize_then_cancel(*arguments, **options):
        checks = summarize(*arguments, **options)
        bench.together(lambda: cancel_evaluation(bench.actor, db.session.get(Evaluation, evaluation_id)))
        return checks

    monkeypatch.setattr(finish, "summarize", summarize_then_cancel)
    bench.drain(evaluation_id)

    body = report_of(evaluation).body
    assert (evaluation.status, body["ending"], body["verdict"]) == ("cancelled", "cancelled", "inconclusive")


def test_a_cancel_racing_the_job_gives_one_ending_that_the_report_shares(bench):
    for _ in range(5):
        evaluation = bench.admit()

        def cancel(evaluation_id=evaluation.id):
            rival = db.session.get(Evaluation, evaluation_id)
            cancel_evaluation(bench.actor, rival)
            return rival.status

        answered, _ = bench.together(cancel, lambda evaluation_id=evaluation.id: bench.drain(evaluation_id))

        ending = "completed" if answered == "completed" else "cancelled"
        assert evaluation.status == report_of(evaluation).body["ending"] == ending
    assert count(Report) == 5


def test_an_evaluation_that_kills_every_worker_ends_as_failed(bench):
    evaluation = bench.admit()
    for _ in range(MOST_INTERRUPTIONS):
        with hold_lease(evaluation.id) as lease_id:
            claim_cases(lease_id, evaluation, 10)
            let_leases_expire()

    bench.drain(evaluation.id)

    body = report_of(evaluation).body
    assert (body["ending"], body["verdict"]) == ("failed", "inconclusive")
    assert body["checks"][0]["counts"]["missing"] == EXAMPLES
