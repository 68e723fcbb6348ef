"""A batch of outputs takes many transactions. However slow or unlucky it is, all of it counts or none."""

from dataclasses import replace
from datetime import timedelta
from threading import Event

import pytest
from sqlalchemy import delete, func, select, text, update

from evalbook.evaluations import submit
from evalbook.evaluations.admission import Admission
from evalbook.evaluations.admit import admit_evaluation
from evalbook.evaluations.batches import batch_from_request
from evalbook.evaluations.models import Case, Evaluation, Output, StagedBatch
from evalbook.evaluations.read import ACCEPTED_OUTPUT
from evalbook.evaluations.recover import abandoned_batches, discard_abandoned
from evalbook.platform import bulk
from evalbook.platform.database import changed_rows, db, transaction
from evalbook.rules.refusal import Refusal
from evalbook.rules.times import now
from tests.support.api import as_outputs
from tests.support.by_hand import EXAMPLES, bench  # noqa: F401
from tests.support.server import wait_for

# ruff: noqa: F811

CHUNK = EXAMPLES // 4


@pytest.fixture
def evaluation_id(bench, monkeypatch):
    monkeypatch.setattr(bulk, "CHUNK_ROWS", CHUNK)
    admission = Admission(version=bench.version, mode="release_gate", subject={"build": 1}, more=True)
    return admit_evaluation(bench.actor, admission).id


def send(bench, evaluation_id, halfway=lambda: None):
    batch = batch_from_request(as_outputs(dict.fromkeys(range(1, EXAMPLES + 1), "x")))
    joined = batch.joined

    def interrupted(dataset):
        for number, chunk in enumerate(joined(dataset)):
            if number == 2:
                halfway()
            yield chunk

    batch.joined = interrupted
    submit.submit_outputs(bench.actor, db.session.get(Evaluation, evaluation_id), batch, more=True)


def accepted():
    return db.session.scalar(select(func.count()).select_from(Case).join(Output, ACCEPTED_OUTPUT))


def let_it_lapse():
    with transaction():
        changed_rows(update(StagedBatch).values(expires_at=now() - timedelta(seconds=1)))


def die_halfway(bench, evaluation_id):
    def die():
        raise SystemExit

    with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit):  # noqa: PT012
        patch.setattr(submit, "discard_batch", lambda *_, **__: None)
        send(bench, evaluation_id, die)
    let_it_lapse()


def test_a_slow_batch_is_kept_for_as_long_as_its_process_lives(bench, evaluation_id):
    bench.app.config["SETTINGS"] = replace(bench.app.config["SETTINGS"], lease_seconds=2)

    def dawdle():
        assert db.session.scalar(select(StagedBatch.expires_at)) < now() + timedelta(seconds=5)
        let_it_lapse()
        wait_for(lambda: not abandoned_batches(), "a renewal", seconds=30)
        assert accepted() == 0

    send(bench, evaluation_id, dawdle)

    assert accepted() == EXAMPLES


def test_a_late_batch_goes_on_unless_it_was_swept(bench, evaluation_id):
    with pytest.raises(Refusal, match="Send it again"):
        send(bench, evaluation_id, lambda: (let_it_lapse(), discard_abandoned()))
    assert db.session.scalar(select(func.count(Output.case_id))) == 0

    send(bench, evaluation_id, let_it_lapse)

    assert accepted() == EXAMPLES


def test_a_dead_batch_makes_way_for_the_next_without_a_worker(bench, evaluation_id):
    die_halfway(bench, evaluation_id)

    send(bench, evaluation_id)

    assert accepted() == EXAMPLES


@pytest.mark.parametrize("bench", ["postgresql"], indirect=True)
def test_two_that_discard_a_batch_at_once_publish_none_of_it(bench, evaluation_id, monkeypatch):
    die_halfway(bench, evaluation_id)
    has_rows, delete_in_chunks = Event(), submit.delete_in_chunks
    monkeypatch.setattr(submit, "delete_in_chunks", lambda *what: (has_rows.wait(30), delete_in_chunks(*what)))

    def take_the_first_chunk():
        with transaction():
            changed_rows(delete(Output).where(Output.case_id.in_(select(Output.case_id).limit(CHUNK))))
            blocked = text("SELECT count(*) FROM pg_locks WHERE pg_backend_pid() = ANY(pg_blocking_pids(pid))")
            has_rows.set()
            wait_for(lambda: db.session.scalar(blocked), "the rival to want the same rows")

    bench.together(take_the_first_chunk, discard_abandoned)

    assert accepted() == 0
