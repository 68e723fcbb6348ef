"""Jobs are driven by hand here, on both databases, to force orders that real workers meet only rarely."""

from datetime import timedelta

import pytest
from evalbook.jobs.evaluations import run_evaluation
from sqlalchemy import func, select

from evalbook.evaluations.dispatch import cancel_evaluation
from evalbook.evaluations.leases import MOST_INTERRUPTIONS, LeaseLost, claim_cases, hold_lease
from evalbook.evaluations.models import CaseResult, Evaluation, Lease
from evalbook.evaluations.read import load_cases
from evalbook.evaluations.settle import settle_cases
from evalbook.platform.database import add, db, transaction
from evalbook.reports.models import Report
from evalbook.reports.read import report_of
from evalbook.rules.evidence import Result
from evalbook.rules.times import now
from tests.support.by_hand import EXAMPLES, bench, let_leases_expire  # noqa: F401

# ruff: noqa: F811


def count(model):
    return db.session.scalar(select(func.count()).select_from(model))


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
