"""Leases: how a job holds cases, and how they come back when it dies."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta

from flask import current_app
from flask.ctx import AppContext
from sqlalchemy import Select, delete, select, update

from evalbook.evaluations.dispatch import end_early
from evalbook.evaluations.models import Case, Evaluation, Lease
from evalbook.platform.database import add, changed_rows, db, lock, transaction
from evalbook.platform.outages import is_outage, log_failure
from evalbook.platform.settings import current_settings
from evalbook.rules.times import now

log = logging.getLogger(__name__)
MOST_INTERRUPTIONS = 5
_RENEWALS_PER_LEASE, _RETRY_SECONDS = 4, 0.3


class LeaseLost(Exception):
    """The job's cases were given to another, so it must drop what it has."""


def _expiry(share: float = 1) -> datetime:
    return now() + timedelta(seconds=current_settings().lease_seconds * share)


@contextmanager
def fenced(lease_id: int) -> Iterator[None]:
    """A transaction that commits only while the lease is held, and renews it."""
    with transaction():
        if not changed_rows(update(Lease).filter_by(id=lease_id).values(expires_at=_expiry())):
            raise LeaseLost
        yield


def _take_lease(evaluation_id: int) -> int:
    with transaction():
        return add(Lease(evaluation_id=evaluation_id, expires_at=_expiry())).id


def is_leased(evaluation: Evaluation) -> bool:
    return db.session.scalar(select(Lease.id).filter_by(evaluation_id=evaluation.id).limit(1)) is not None


def take_sole_lease(evaluation: Evaluation) -> int | None:
    """A lease for `hold_lease`, unless someone has one on this evaluation."""
    if is_leased(evaluation):
        return None
    with transaction():
        lock(evaluation)
        return None if is_leased(evaluation) else _take_lease(evaluation.id)


@contextmanager
def hold_lease(evaluation_id: int, taken: int | None = None) -> Iterator[int]:
    """Take a lease, keep renewing it, and give back its unfinished cases on leaving."""
    lease_id = taken or _take_lease(evaluation_id)
    released, left = threading.Event(), threading.Event()
    threading.Thread(target=_keep, args=[current_app.app_context(), lease_id, released, left], daemon=True).start()
    interrupted = False
    try:
        yield lease_id
    except LeaseLost:
        log.warning("Lease %s on evaluation %s was lost. Another job has its cases.", lease_id, evaluation_id)
    except BaseException as error:
        # An outage is no reason to give an evaluation up.
        interrupted = not is_outage(error)
        raise
    finally:
        try:
            release_lease(lease_id, interrupted=interrupted)
            released.set()
        finally:
            left.set()


def _keep(context: AppContext, lease_id: int, released: threading.Event, left: threading.Event) -> None:
    """Renew the lease. If its job left without being able to give it back, give it back as soon as that works."""
    with context:
        pause = usual = current_settings().lease_seconds / _RENEWALS_PER_LEASE
        while not released.wait(pause):
            pause = usual
            try:
                with fenced(lease_id):
                    pass
                if left.is_set():
                    release_lease(lease_id, interrupted=False)
                    return
            except LeaseLost:
                return
            except Exception as error:
                log_failure(log, f"Lease {lease_id} could not be renewed", error)
                if not is_outage(error):
                    return
                # The outage may end just before the lease does.
                pause = min(usual, _RETRY_SECONDS)


def release_lease(lease_id: int, *, interrupted: bool, only_if_expired: bool = False) -> None:
    doomed = delete(Lease).filter_by(id=lease_id)
    if only_if_expired:
        doomed = doomed.where(Lease.expires_at < now())
    with transaction():
        evaluation_id = db.session.scalar(doomed.returning(Lease.evaluation_id))
        if evaluation_id is None:
            return
        held = update(Case).filter_by(evaluation_id=evaluation_id, state="leased", lease_id=lease_id)
        changed_rows(held.values(state="queued", lease_id=None))
        if interrupted and not _has_fellow_victims(evaluation_id):
            evaluation = db.session.get_one(Evaluation, evaluation_id)
            lock(evaluation)
            evaluation.interruptions += 1
            # Ending it queues it at once, so one that has an ending is left to the sweeper's slower pace.
            if evaluation.interruptions >= MOST_INTERRUPTIONS and evaluation.ending is None:
                reason = f"{MOST_INTERRUPTIONS} workers in a row stopped without progress; see the server's log."
                end_early(evaluation, "failed", reason)


def _has_fellow_victims(evaluation_id: int) -> bool:
    """Whether another of its leases is about to lapse. Workers lost together, as with their machine, count once."""
    lapsing = select(Lease.id).filter_by(evaluation_id=evaluation_id).where(Lease.expires_at < _expiry(0.3))
    return db.session.scalar(lapsing.limit(1)) is not None


def extend_all_leases() -> None:
    with transaction():
        changed_rows(update(Lease).values(expires_at=_expiry()))


def due_states(evaluation: Evaluation) -> tuple[str, ...]:
    """The states of the cases that a job may claim now."""
    if evaluation.ending:
        return ("queued", "waiting", "delegated")
    return ("queued",) if evaluation.accepts_outputs else ("queued", "waiting")


def cases_in(evaluation: Evaluation, state: str) -> Select[int]:
    """Only the index on state gives this order. With `=`, PostgreSQL walks the ids, past every finished case."""
    in_state = select(Case.id).where(Case.evaluation_id == evaluation.id, Case.state.between(state, state))
    return in_state.order_by(Case.state, Case.id)


def has_due_cases(evaluation: Evaluation) -> bool:
    return any(db.session.scalar(cases_in(evaluation, state).limit(1)) for state in due_states(evaluation))


def claim_cases(lease_id: int, evaluation: Evaluation, most: int) -> list[int]:
    """The ids of up to `most` due cases, now held by this lease."""
    claimed: list[int] = []
    with fenced(lease_id):
        for state in due_states(evaluation):
            due = cases_in(evaluation, state)
            # Materialized, or PostgreSQL may run the limited query more than once.
            chosen = due.limit(most - len(claimed)).with_for_update(skip_locked=True, key_share=True).cte()
            claim = update(Case).where(Case.id.in_(select(chosen.prefix_with("MATERIALIZED"))))
            claim = claim.values(state="leased", lease_id=lease_id)
            claimed += db.session.connection().scalars(claim.returning(Case.id))
        if claimed and evaluation.started_at is None:
            starting = update(Evaluation).filter_by(id=evaluation.id, status="queued")
            changed_rows(starting.values(status="running", started_at=now()))
    return sorted(claimed)
