"""Making tasks, and taking them back from runners that were lost."""

from collections.abc import Sequence

from sqlalchemy import delete, select, update

from evalbook.evaluations.delegation import record_delegated_result
from evalbook.evaluations.models import Evaluation
from evalbook.evaluations.read import LoadedCase
from evalbook.platform.bulk import delete_in_chunks, insert_rows
from evalbook.platform.database import changed_rows, db, transaction
from evalbook.rules.evidence import Result
from evalbook.rules.times import now
from evalbook.verification.models import Task

MOST_LOST_LEASES = 3
UNCLAIMED = {"runner_id": None, "isolation": None, "expires_at": None}
_OWNER = ("project_id", "evaluation_id")
_NEW_TASK = (*_OWNER, "case_id", "check_id", "urgent", "needs_isolation", "attempt", "lost_leases")


def add_tasks(evaluation: Evaluation, cases: Sequence[LoadedCase]) -> None:
    checks = [check for check in evaluation.suite_version.checks if check.runs_in == "runner"]
    is_gate = evaluation.mode == "release_gate"
    owner = (evaluation.project_id, evaluation.id)
    rows = [
        (*owner, case.id, check.id, is_gate, is_gate or bool(check.min_assurance), 0, 0)
        for case in cases
        for check in case.unanswered(checks)
    ]
    insert_rows(Task, _NEW_TASK, rows)


def give_back_tasks(project_id: int, runner_id: int, task_ids: Sequence[int] | None = None) -> None:
    """By default, all that the runner holds."""
    held = update(Task).filter_by(project_id=project_id, runner_id=runner_id)
    with transaction():
        changed_rows((held if task_ids is None else held.where(Task.id.in_(task_ids))).values(UNCLAIMED))


def take_back_expired() -> None:
    for task_id in db.session.scalars(select(Task.id).where(Task.expires_at < now())).all():
        with transaction():
            expired = update(Task).where(Task.id == task_id, Task.expires_at < now())
            if not changed_rows(expired.values(**UNCLAIMED, lost_leases=Task.lost_leases + 1)):
                continue
            hopeless = delete(Task).where(Task.id == task_id, Task.lost_leases >= MOST_LOST_LEASES)
            if task := db.session.execute(hopeless.returning(Task.case_id, Task.check_id)).first():
                reason = f"{MOST_LOST_LEASES} times a runner took this check and then stopped answering."
                record_delegated_result(task.case_id, task.check_id, Result("error", None, "reported", reason))


def drop_tasks(evaluation_id: int) -> None:
    """Those of an evaluation that has ended."""
    delete_in_chunks(Task, Task.evaluation_id == evaluation_id)


def ended_evaluations_with_tasks() -> list[int]:
    """It walks the index from one evaluation to the next, so a million tasks cost no more than one."""
    ended, after = [], 0
    following = select(Task.evaluation_id).order_by(Task.evaluation_id).limit(1)
    while after := db.session.scalar(following.where(Task.evaluation_id > after)) or 0:
        if db.session.scalar(select(Evaluation.ending).filter_by(id=after)):
            ended.append(after)
    return ended
