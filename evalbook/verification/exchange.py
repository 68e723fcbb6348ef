"""The one conversation with a runner: it hands in results, renews its leases and claims more."""

from datetime import datetime, timedelta

from sqlalchemy import Select, select, update

from evalbook.evaluations.models import Evaluation
from evalbook.platform.database import changed_rows, db, transaction
from evalbook.platform.settings import current_settings
from evalbook.rules.times import now
from evalbook.rules.values import JsonObject
from evalbook.scorers.base import Score
from evalbook.verification.briefs import brief_of
from evalbook.verification.models import Runner, Task
from evalbook.verification.results import record_finished, settle_task
from evalbook.verification.runners import Visit, has_isolated_runner_online, note_visit
from evalbook.verification.tasks import give_back_tasks

_STILL_WANTED = select(Evaluation.id).where(Evaluation.id == Task.evaluation_id, Evaluation.ending.is_(None)).exists()


def exchange(runner: Runner, message: JsonObject) -> JsonObject:
    """`message` is what ExchangeSchema loaded. Sending it twice does no harm."""
    visit = note_visit(runner, message["isolation"], is_available=not (message["leaving"] or message["evaluation_id"]))
    for finished in message["finished"]:
        record_finished(visit, finished)
    held = {(task["id"], task["attempt"]) for task in message["held"]}
    kept = _renew(visit, held) if held else set()
    tasks = []
    if message["leaving"]:
        give_back_tasks(visit.project_id, visit.runner_id, [task_id for task_id, _ in kept])
    else:
        tasks = _claim(visit, message["free_slots"], message["free_gate_slots"], message["evaluation_id"])
    return {
        "name": visit.name,
        "isolation": visit.isolation,
        "lease_seconds": current_settings().lease_seconds,
        "stop": [{"id": task_id, "attempt": attempt} for task_id, attempt in held - kept],
        "tasks": tasks,
    }


def _expiry(share: float = 1) -> datetime:
    return now() + timedelta(seconds=current_settings().lease_seconds * share)


def _renew(visit: Visit, held: set[tuple[int, int]]) -> set[tuple[int, int]]:
    """Returns the leases that still stand."""
    own = select(Task.id, Task.attempt, Task.expires_at).filter_by(
        project_id=visit.project_id, runner_id=visit.runner_id
    )
    standing = [task for task in db.session.execute(own.where(_STILL_WANTED)) if (task.id, task.attempt) in held]
    if any(task.expires_at < _expiry(0.75) for task in standing):
        renewed = update(Task).where(Task.id.in_([task.id for task in standing]), Task.runner_id == visit.runner_id)
        with transaction():
            changed_rows(renewed.values(expires_at=_expiry()))
    return {(task.id, task.attempt) for task in standing}


def _claim(visit: Visit, slots: int, gate_slots: int, evaluation_id: int | None) -> list[JsonObject]:
    """Gates go first, and have a slot of their own, so that they never wait for a long run."""
    due = select(Task.id).filter_by(project_id=visit.project_id, runner_id=None).where(_STILL_WANTED)
    due = due.filter_by(evaluation_id=evaluation_id) if evaluation_id else due
    if not slots + gate_slots or not db.session.scalar(due.limit(1)):
        return []
    if visit.isolation != "container" and has_isolated_runner_online(visit.project_id):
        due = due.filter_by(needs_isolation=False)
    claimed = _lease(visit, due.filter_by(urgent=True), slots + gate_slots)
    claimed += _lease(visit, due.filter_by(urgent=False), slots - max(0, len(claimed) - gate_slots))
    if not claimed:
        return []
    tasks = db.session.scalars(select(Task).where(Task.id.in_(claimed)).order_by(Task.id)).all()
    briefs = [(task.id, task.attempt, brief_of(task)) for task in tasks]
    for task_id, attempt, brief in briefs:
        if isinstance(brief, Score):
            settle_task(visit, task_id, attempt, brief)
    return [brief for _, _, brief in briefs if not isinstance(brief, Score)]


def _lease(visit: Visit, due: Select[int], most: int) -> list[int]:
    # Looking needs no lock. Of two runners that saw the same task, the condition lets one have it.
    chosen = db.session.scalars(due.order_by(Task.id).limit(most)).all() if most else []
    if not chosen:
        return []
    claim = update(Task).where(Task.id.in_(chosen), Task.runner_id.is_(None)).returning(Task.id)
    claim = claim.values(runner_id=visit.runner_id, isolation=visit.isolation, attempt=Task.attempt + 1)
    with transaction():
        return list(db.session.connection().scalars(claim.values(expires_at=_expiry())))
