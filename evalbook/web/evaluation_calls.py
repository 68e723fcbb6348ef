"""Starting one evaluation that calls an endpoint."""

from dataclasses import replace

from flask import render_template, request
from flask.typing import ResponseReturnValue

from evalbook.evaluations.admission import Admission
from evalbook.evaluations.admit import admit_evaluation
from evalbook.evaluations.estimate import estimate_admission
from evalbook.platform.database import db
from evalbook.rules.refusal import Refusal
from evalbook.rules.validation import StrictSchema, Whole
from evalbook.suites.models import SuiteVersion
from evalbook.suites.read import get_suite_version
from evalbook.targets.budgets import create_budget
from evalbook.targets.models import Binding
from evalbook.web.evaluation_form import read_admission, typed_subject
from evalbook.web.forms import load_form, load_query
from evalbook.web.reruns import typed_budget
from evalbook.web.shell import current_actor, project_blueprint, see_other

blueprint = project_blueprint("evaluation_calls")


class ChosenSuite(StrictSchema):
    suite_id = Whole(required=True)
    version = Whole(load_default=None)


class CallForm(StrictSchema):
    binding_id = Whole(required=True)


@blueprint.route("/evaluations/new/endpoint", methods=["GET", "POST"])
def new() -> ResponseReturnValue:
    actor, chosen = current_actor(), load_query(ChosenSuite)
    actor.require("member", "run a suite")
    version, estimate, refusal = get_suite_version(actor, chosen["suite_id"], chosen["version"]), None, None
    try:
        if "estimate" in request.form:
            estimate = estimate_admission(actor, _read(version))
        elif request.method == "POST":
            admission = _read(version)
            if budget_usd := typed_budget():
                budget = {"budget_id": create_budget(actor, budget_usd).id}
                admission = replace(admission, settings=admission.settings | budget)
            return see_other("evaluations.show", evaluation_id=admit_evaluation(actor, admission).id)
    except Refusal as refused:
        refusal = refused
    page = render_template(
        "evaluations/call.html",
        version=version,
        bindings=db.session.execute(actor.select(Binding).with_only_columns(Binding.id, Binding.name)).all(),
        subject=typed_subject(),
        estimate=estimate,
        refusal=refusal,
    )
    return page, refusal.status if refusal else 200


def _read(version: SuiteVersion) -> Admission:
    binding_id = load_form(CallForm)["binding_id"]
    return replace(read_admission(version), execution_mode="http_target", binding_id=binding_id)
