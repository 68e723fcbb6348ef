"""Sending an evaluation to the queue, and ending one early."""

from sqlalchemy import update

from evalbook.accounts.access import Actor
from evalbook.evaluations.models import UNFINISHED, Evaluation
from evalbook.platform.database import changed_rows, transaction
from evalbook.platform.queue import Lane, enqueue
from evalbook.rules.times import now
from evalbook.rules.values import visible

CALLING_MODES = ("http_target", "managed_prompt")


def enqueue_evaluation(evaluation: Evaluation) -> None:
    lane: Lane = "urgent" if evaluation.mode == "release_gate" else "bulk"
    enqueue("evaluations.run_evaluation", evaluation.id, lane=lane)


def makes_calls(evaluation: Evaluation) -> bool:
    """Whether its due cases may need a target or a judge."""
    calls_target = evaluation.execution_mode in CALLING_MODES
    return evaluation.ending is None and (calls_target or "judges" in evaluation.settings)


def is_ready_to_finish(evaluation: Evaluation) -> bool:
    if evaluation.status not in UNFINISHED or evaluation.done < evaluation.total or evaluation.accepts_outputs:
        return False
    # The report compares with the baseline's results, so it waits for them.
    return evaluation.ending is not None or evaluation.baseline is None or evaluation.baseline.is_finished


def end_early(evaluation: Evaluation, ending: str, reason: str) -> None:
    """Stop the work. Its remaining cases become missing, and a report follows. The first ending stands.

    `reason` completes "Cannot tell: …". It goes into the signed report, so it must quote no output.
    """
    status = "cancelling" if ending == "cancelled" else Evaluation.status
    with transaction():
        changed_rows(
            update(Evaluation)
            .filter_by(id=evaluation.id, ending=None)
            .where(Evaluation.status.in_(UNFINISHED))
            .values(ending=ending, ending_reason=visible(reason), status=status, accepts_outputs=False)
        )
        enqueue_evaluation(evaluation)


def end_if_overdue(evaluation: Evaluation) -> None:
    if evaluation.ending is None and evaluation.deadline <= now() and not is_ready_to_finish(evaluation):
        end_early(evaluation, "failed", "the deadline passed before the evaluation finished.")


def cancel_evaluation(actor: Actor, evaluation: Evaluation) -> None:
    """Does nothing to an evaluation that has already ended."""
    actor.require("member", "cancel an evaluation")
    end_early(evaluation, "cancelled", "the evaluation was cancelled.")
