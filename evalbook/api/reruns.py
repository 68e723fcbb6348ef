from evalbook.accounts.access import Actor
from evalbook.api.evaluations import EvaluationAnswer
from evalbook.api.routing import idempotency_key, request_digest, route
from evalbook.evaluations.models import Evaluation
from evalbook.evaluations.read import get_evaluation
from evalbook.evaluations.rerun import retry_undecided, run_again
from evalbook.rules.validation import StrictSchema
from evalbook.rules.values import JsonObject
from evalbook.targets.schemas import budget_field

_EVALUATION = "/evaluations/<id:evaluation_id>"


class Rerun(StrictSchema):
    budget_usd = budget_field()


@route("POST", f"{_EVALUATION}/run-again", body=Rerun, answer=EvaluationAnswer, status=202, once="own")
def run_evaluation_again(actor: Actor, evaluation_id: int, body: JsonObject) -> Evaluation:
    """Start a new evaluation with the same suite version, subject and settings.

    Its budget is a new one, by default as large as the original's.
    """
    key, original = idempotency_key(), get_evaluation(actor, evaluation_id)
    return run_again(actor, original, idempotency_key=key, request_digest=key and request_digest(), **body)


@route("POST", f"{_EVALUATION}/retry", body=Rerun, answer=EvaluationAnswer, status=202, once="own")
def retry_evaluation(actor: Actor, evaluation_id: int, body: JsonObject) -> Evaluation:
    """Start a new evaluation that copies the finished outputs and decided judgements, and calls only for the rest.

    Asking again returns the same retry. A gate is never retried.
    """
    return retry_undecided(actor, get_evaluation(actor, evaluation_id), **body)
