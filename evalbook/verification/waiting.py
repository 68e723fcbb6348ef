"""Where an evaluation's commands stand, for whoever waits for them."""

from typing import NamedTuple

from sqlalchemy import func, select

from evalbook.evaluations.models import Evaluation
from evalbook.platform.database import db
from evalbook.verification.models import Task
from evalbook.verification.runners import runners_of


class RunnerWork(NamedTuple):
    waiting: int
    running: int
    runners_online: int

    @property
    def waits_for_a_runner(self) -> bool:
        return self.waiting > 0 and not (self.runners_online or self.running)


def runner_work(evaluation: Evaluation) -> RunnerWork:
    counts = select(func.count(), func.count(Task.runner_id)).where(Task.evaluation_id == evaluation.id)
    tasks, running = (0, 0) if evaluation.ending else db.session.execute(counts).one()
    return RunnerWork(tasks - running, running, sum(runner.online for runner in runners_of(evaluation.project_id)))


def first_evaluation_without_a_runner(project_id: int) -> int | None:
    waiting = select(Task.evaluation_id).filter_by(project_id=project_id, runner_id=None).limit(1)
    evaluation_id = db.session.scalar(waiting)
    evaluation = evaluation_id and db.session.get(Evaluation, evaluation_id)
    return evaluation_id if evaluation and runner_work(evaluation).waits_for_a_runner else None
