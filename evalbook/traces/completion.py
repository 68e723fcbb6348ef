"""When a trace is complete, and finding those that have become so.

Complete traces are numbered under the project's lock, so numbers become visible in order and a reader that
remembers the last one misses none.
"""

import time

from sqlalchemy import select

from evalbook.platform.bulk import CHUNK_ROWS, execute_many
from evalbook.platform.database import db, transaction
from evalbook.traces.models import Trace, TraceStore
from evalbook.traces.policy import lock_store

# SDKs export every five seconds by default, so another service's spans may come that long after the root.
QUIET_NS = 6 * 10**9
ROOTLESS_QUIET_NS = 600 * 10**9


def project_with_quiet_traces() -> int | None:
    quiet = select(Trace.project_id).where(Trace.complete_ns <= time.time_ns())
    return db.session.scalar(quiet.order_by(Trace.complete_ns).limit(1))


def complete_quiet_traces(project_id: int) -> None:
    with transaction():
        store = lock_store(project_id)
        # The sum keeps SQLite off the project's indexes, which would take it through every trace.
        quiet = select(Trace.id).where(Trace.complete_ns <= time.time_ns(), Trace.project_id + 0 == project_id)
        ids = db.session.scalars(quiet.order_by(Trace.complete_ns).limit(CHUNK_ROWS)).all()
        numbered = list(enumerate(ids, store.completed_traces + 1))
        execute_many("UPDATE traces SET completion = ?, complete_ns = NULL WHERE id = ?", numbered)
        store.completed_traces += len(ids)


def latest_completion(project_id: int) -> int:
    """The cursor of someone who wants only the traces that become complete from now on."""
    return db.session.scalar(select(TraceStore.completed_traces).filter_by(project_id=project_id)) or 0
