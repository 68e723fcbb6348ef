import logging
from functools import partial

from flask import current_app
from flask.ctx import AppContext

from evalbook.evaluations import recover
from evalbook.evaluations.calling import execute_calls
from evalbook.evaluations.dispatch import enqueue_evaluation, is_ready_to_finish, makes_calls
from evalbook.evaluations.execute import execute_cases
from evalbook.evaluations.leases import has_due_cases, hold_lease, take_sole_lease
from evalbook.evaluations.models import UNFINISHED, Evaluation
from evalbook.platform.database import db
from evalbook.platform.outages import log_failure
from evalbook.platform.queue import enqueue
from evalbook.platform.stopping import start_awaited
from evalbook.reports.finish import finish_if_complete

log = logging.getLogger(__name__)


def run_evaluation(evaluation_id: int) -> None:
    """Execute due cases for one time slice, then finish or go to the back of the queue."""
    evaluation = db.session.get(Evaluation, evaluation_id)
    if evaluation is None or evaluation.status not in UNFINISHED:
        return
    if not (has_due_cases(evaluation) or is_ready_to_finish(evaluation)):
        return
    if makes_calls(evaluation):
        # Calls are mostly waiting, so they get a thread of their own and this worker takes its next job.
        if taken := take_sole_lease(evaluation):
            start_awaited(partial(_run_calls, current_app.app_context(), evaluation_id, taken))
        return
    work_remains = False
    with hold_lease(evaluation_id) as lease_id:
        work_remains = execute_cases(lease_id, evaluation)
        finish_if_complete(lease_id, evaluation)
    if work_remains:
        enqueue_evaluation(evaluation)


def _run_calls(context: AppContext, evaluation_id: int, lease_id: int) -> None:
    with context:
        try:
            with hold_lease(evaluation_id, lease_id):
                evaluation = db.session.get_one(Evaluation, evaluation_id)
                execute_calls(lease_id, evaluation)
                finish_if_complete(lease_id, evaluation)
            # A job that came while the lease was held left its work to this thread.
            if not evaluation.is_finished and (has_due_cases(evaluation) or is_ready_to_finish(evaluation)):
                enqueue_evaluation(evaluation)
        except Exception as error:
            log_failure(log, f"The calls of evaluation {evaluation_id} stopped, and will be taken up again", error)


def discard_abandoned() -> None:
    recover.discard_abandoned()


def sweep() -> None:
    recover.requeue_due_work()
    if recover.abandoned_batches() or recover.abandoned_admissions():
        enqueue("evaluations.discard_abandoned")
