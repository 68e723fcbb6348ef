from evalbook.evaluations import recover
from evalbook.evaluations.dispatch import enqueue_evaluation, is_ready_to_finish
from evalbook.evaluations.execute import execute_cases
from evalbook.evaluations.leases import has_due_cases, hold_lease
from evalbook.evaluations.models import UNFINISHED, Evaluation
from evalbook.platform.database import db
from evalbook.platform.queue import enqueue
from evalbook.reports.finish import finish_if_complete


def run_evaluation(evaluation_id: int) -> None:
    """Execute due cases for one time slice, then finish or go to the back of the queue."""
    evaluation = db.session.get(Evaluation, evaluation_id)
    if evaluation is None or evaluation.status not in UNFINISHED:
        return
    if not (has_due_cases(evaluation) or is_ready_to_finish(evaluation)):
        return
    work_remains = False
    with hold_lease(evaluation_id) as lease_id:
        work_remains = execute_cases(lease_id, evaluation)
        finish_if_complete(lease_id, evaluation)
    if work_remains:
        enqueue_evaluation(evaluation)


def discard_abandoned() -> None:
    recover.discard_abandoned()


def sweep() -> None:
    recover.requeue_due_work()
    if recover.abandoned_batches() or recover.abandoned_admissions():
        enqueue("evaluations.discard_abandoned")
