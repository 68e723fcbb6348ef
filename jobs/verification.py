from collections.abc import Sequence

from evalbook.accounts.access import Actor
from evalbook.evaluations.models import Evaluation
from evalbook.evaluations.read import LoadedCase
from evalbook.platform.queue import enqueue
from evalbook.rules.values import Json
from evalbook.verification import tasks
from evalbook.verification.repositories import require_registered


def repository_named(actor: Actor, full_name: Json) -> None:
    require_registered(actor, full_name)


def cases_delegated(evaluation: Evaluation, cases: Sequence[LoadedCase]) -> None:
    tasks.add_tasks(evaluation, cases)


def drop_tasks(evaluation_id: int) -> None:
    tasks.drop_tasks(evaluation_id)


def sweep() -> None:
    tasks.take_back_expired()
    for evaluation_id in tasks.ended_evaluations_with_tasks():
        enqueue("verification.drop_tasks", evaluation_id)
