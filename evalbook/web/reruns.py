"""A report's "Run again" and "Retry the undecided cases"."""

from flask import request
from flask.typing import ResponseReturnValue

from evalbook.evaluations import rerun
from evalbook.evaluations.read import get_evaluation
from evalbook.targets.schemas import BudgetSchema
from evalbook.web.forms import load_form
from evalbook.web.shell import current_actor, project_blueprint, see_other

blueprint = project_blueprint("reruns")
for _needed in (rerun.budget_of, rerun.retry_of, rerun.role_to_rerun, rerun.why_not_again, rerun.why_not_retry):
    blueprint.add_app_template_global(_needed)


@blueprint.post("/evaluations/<id:evaluation_id>/run-again")
def run_again(evaluation_id: int) -> ResponseReturnValue:
    original = get_evaluation(current_actor(), evaluation_id)
    again = rerun.run_again(current_actor(), original, budget_usd=typed_budget())
    return see_other("evaluations.show", evaluation_id=again.id)


@blueprint.post("/evaluations/<id:evaluation_id>/retry")
def retry(evaluation_id: int) -> ResponseReturnValue:
    original = get_evaluation(current_actor(), evaluation_id)
    retried = rerun.retry_undecided(current_actor(), original, budget_usd=typed_budget())
    return see_other("evaluations.show", evaluation_id=retried.id)


def typed_budget() -> float | None:
    return load_form(BudgetSchema)["budget_usd"] if request.form.get("budget_usd") else None
