"""What the sweeper does for evaluations, so that no crash or flushed queue leaves one stuck."""

from datetime import timedelta
from threading import Event

from sqlalchemy import select

from evalbook.evaluations.admit import discard_admission
from evalbook.evaluations.dispatch import end_if_overdue, enqueue_evaluation, is_ready_to_finish, makes_calls
from evalbook.evaluations.leases import extend_all_leases, has_due_cases, is_leased, release_lease
from evalbook.evaluations.models import UNFINISHED, Evaluation, Lease, StagedBatch
from evalbook.evaluations.submit import discard_batch
from evalbook.platform.database import db
from evalbook.platform.outages import is_outage
from evalbook.rules.times import now

_LONGEST_ADMISSION = timedelta(hours=1)
_had_outage = Event()


def _take_back_expired() -> None:
    try:
        # Nobody could renew a lease meanwhile, so all get the time to do it now.
        if _had_outage.is_set():
            extend_all_leases()
            _had_outage.clear()
        for lease_id in db.session.scalars(select(Lease.id).where(Lease.expires_at < now())).all():
            release_lease(lease_id, interrupted=True, only_if_expired=True)
    except Exception as error:
        if is_outage(error):
            _had_outage.set()
        raise


def requeue_due_work() -> None:
    _take_back_expired()
    finishing = select(Lease.evaluation_id).filter_by(finishing=True)
    unfinished = select(Evaluation).where(Evaluation.status.in_(UNFINISHED), Evaluation.id.not_in(finishing))
    for evaluation in db.session.scalars(unfinished.order_by(Evaluation.id)).all():
        end_if_overdue(evaluation)
        if makes_calls(evaluation) and is_leased(evaluation):
            continue
        if is_ready_to_finish(evaluation) or has_due_cases(evaluation):
            enqueue_evaluation(evaluation)


def abandoned_batches() -> list[int]:
    return list(db.session.scalars(select(StagedBatch.id).where(StagedBatch.expires_at < now())))


def abandoned_admissions() -> list[int]:
    admitting = select(Evaluation.id).filter_by(status="admitting")
    return list(db.session.scalars(admitting.where(Evaluation.created_at < now() - _LONGEST_ADMISSION)))


def discard_abandoned() -> None:
    for staged_id in abandoned_batches():
        discard_batch(staged_id)
    for evaluation_id in abandoned_admissions():
        discard_admission(evaluation_id)
