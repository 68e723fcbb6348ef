"""Work that must not grow faster than an evaluation does. It is counted, not timed."""

import pytest
from sqlalchemy import text, update

from evalbook.datasets.publish import publish_dataset
from evalbook.evaluations.delegation import record_delegated_result
from evalbook.evaluations.leases import cases_in
from evalbook.evaluations.models import Case
from evalbook.files.records import Records
from evalbook.platform.database import changed_rows, db, transaction
from evalbook.reports.read import report_of
from evalbook.rules.evidence import Result
from tests.support.by_hand import EXAMPLES, bench  # noqa: F401

# ruff: noqa: F811


@pytest.mark.parametrize("bench", ["postgresql"], indirect=True)
def test_postgresql_knows_the_size_of_a_large_dataset_at_once(bench):
    version = publish_dataset(bench.actor, "Large", Records(enumerate([{"expected": "x"}] * 10_000), str))

    (plan,) = db.session.scalar(text(f"EXPLAIN (FORMAT JSON) SELECT * FROM examples WHERE version_id = {version.id}"))

    assert plan["Plan"]["Plan Rows"] > 5_000


def test_results_from_runners_share_jobs_and_the_last_has_its_own(bench, monkeypatch):
    evaluation, jobs = bench.admit(), []
    with transaction():
        changed_rows(update(Case).where(Case.id <= 50).values(state="delegated"))
    monkeypatch.setattr(bench.app.extensions["queue"], "put", lambda *job: jobs.append(job))

    for case_id in db.session.scalars(cases_in(evaluation, "delegated")).all():
        before = len(jobs)
        assert record_delegated_result(case_id, "answer", Result("pass", 1.0, "reported", None))

    assert before + 1 == len(jobs) < 10
    bench.drain(evaluation.id)
    assert report_of(evaluation).body["checks"][0]["counts"]["pass"] == EXAMPLES
