"""What must not count against an evaluation, and what must not hold one up."""

from dataclasses import replace
from datetime import timedelta
from threading import Event

import pytest
from sqlalchemy import select, text
from sqlalchemy.exc import DBAPIError

from evalbook.evaluations.leases import MOST_INTERRUPTIONS, claim_cases, fenced, hold_lease, release_lease
from evalbook.evaluations.models import Lease
from evalbook.platform.database import add, db, is_sqlite, transaction
from evalbook.platform.outages import is_outage
from evalbook.reports.read import report_of
from evalbook.rules.times import now
from tests.support.by_hand import bench, let_leases_expire  # noqa: F401

# ruff: noqa: F811


def take_lease(evaluation):
    with transaction():
        return add(Lease(evaluation_id=evaluation.id, expires_at=now() + timedelta(hours=1))).id


def break_the_database():
    if not is_sqlite():
        db.session.execute(text("SELECT pg_terminate_backend(pg_backend_pid())"))
    try:
        db.session.execute(text("PRAGMA temp.max_page_count = 1"))
        db.session.execute(text("CREATE TEMP TABLE large AS SELECT zeroblob(100000)"))
    finally:
        db.session.execute(text("PRAGMA temp.max_page_count = 1000000"))


def test_outages_and_the_loss_of_many_workers_at_once_do_not_fail_an_evaluation(bench):
    evaluation = bench.admit()
    for _ in range(MOST_INTERRUPTIONS):
        claim_cases(take_lease(evaluation), evaluation, 10)
    let_leases_expire()
    for _ in range(MOST_INTERRUPTIONS):
        with pytest.raises(DBAPIError), hold_lease(evaluation.id):
            break_the_database()
    assert evaluation.interruptions == 1

    bench.drain(evaluation.id)

    assert report_of(evaluation).body["verdict"] == "pass"


def test_a_wrong_query_is_not_an_outage(bench):
    with pytest.raises(DBAPIError) as raised:
        db.session.execute(text("SELECT * FROM nowhere"))
    assert not is_outage(raised.value)


@pytest.mark.parametrize("bench", ["postgresql"], indirect=True)
def test_a_worker_frozen_inside_a_transaction_loses_its_locks(bench):
    lease_id, frozen, taken_back = take_lease(bench.admit()), Event(), Event()
    bench.app.config["SETTINGS"] = replace(bench.app.config["SETTINGS"], lease_seconds=0.4)

    def stand_still():
        frozen.set()
        taken_back.wait(30)

    def freeze():
        with pytest.raises(DBAPIError) as raised, fenced(lease_id):
            stand_still()
        assert is_outage(raised.value)

    def take_back():
        frozen.wait()
        release_lease(lease_id, interrupted=True)
        taken_back.set()

    bench.together(freeze, take_back)

    assert db.session.scalar(select(Lease.id)) is None
