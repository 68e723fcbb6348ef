"""Sending an evaluation to the queue, and ending one early."""

from sqlalchemy import update

from evalbook.accounts.access import Actor
from evalbook.evaluations.models import UNFINISHED, Evaluation
from evalbook.platform.database import changed_rows, transaction
from evalbook.platform.queue import Lane, enqueue
from evalbook.rules.values import visible


def enqueue_evaluation(evaluation: Evaluation) -> None:
    lane: Lane = "urgent" if evaluation.mode == "release_gate" else "bulk"
    enqueue("evaluations.run_evaluation", evaluation.id, lane=lane)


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


def cancel_evaluation(actor: Actor, evaluation: Evaluation) -> None:
    """Does nothing to an evaluation that has already ended."""
    actor.require("member", "cancel an evaluation")
    end_early(evaluation, "cancelled", "the evaluation was cancelled.")
