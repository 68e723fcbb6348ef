"""Evaluations: the list, starting one, and following it to its report."""

from flask import flash, render_template, request
from flask.typing import ResponseReturnValue
from marshmallow import fields, validate

from evalbook.evaluations.admit import admit_evaluation
from evalbook.evaluations.batches import batch_from_request
from evalbook.evaluations.dispatch import cancel_evaluation
from evalbook.evaluations.models import ENDINGS, UNFINISHED, Evaluation
from evalbook.evaluations.read import get_evaluation
from evalbook.evaluations.submit import submit_outputs
from evalbook.platform.paging import page_of
from evalbook.reports.listing import select_listed_evaluations, suites_by_name
from evalbook.rules.refusal import Refusal, not_found
from evalbook.rules.times import now
from evalbook.rules.validation import Name, StrictSchema, Whole
from evalbook.suites.read import get_suite_version
from evalbook.web.evaluation_form import read_admission, typed_subject
from evalbook.web.filters import counted
from evalbook.web.forms import load_query, page_after
from evalbook.web.outputs_upload import read_batch, read_preview, refused_upload_fields
from evalbook.web.shell import Link, current_actor, is_htmx, project_blueprint, see_other

blueprint = project_blueprint("evaluations")
blueprint.add_app_template_global(refused_upload_fields)
NAVIGATION = [Link("main", 30, "Evaluations", "evaluations.index")]
_EVALUATION = "/evaluations/<id:evaluation_id>"
_STATUSES = (*UNFINISHED, *ENDINGS)


class EvaluationsQuery(StrictSchema):
    suite_id = Whole()
    status = fields.String(validate=validate.OneOf(_STATUSES))
    label = Name()


class NewQuery(StrictSchema):
    suite_id = Whole(load_default=None)
    version = Whole(load_default=None)


@blueprint.get("/evaluations")
def index() -> ResponseReturnValue:
    actor, wanted = current_actor(), load_query(EvaluationsQuery)
    query = select_listed_evaluations(actor).filter_by(**wanted)
    page = page_of(query, Evaluation.id, after=page_after(), newest_first=True)
    choices = {"suites": suites_by_name(actor), "statuses": _STATUSES}
    return render_template("evaluations/index.html", page=page, wanted=wanted, **choices)


@blueprint.route("/evaluations/new", methods=["GET", "POST"])
def new() -> ResponseReturnValue:
    actor, chosen = current_actor(), load_query(NewQuery)
    actor.require("member", "run a suite")
    if chosen["suite_id"] is None:
        if request.method == "POST":
            raise not_found("suite")
        suites = suites_by_name(actor)
        if len(suites) == 1:
            return see_other(".new", suite_id=suites[0].id)
        return render_template("evaluations/choose_suite.html", suites=suites)
    version = get_suite_version(actor, chosen["suite_id"], chosen["version"])
    if request.method != "POST":
        return render_template("evaluations/new.html", version=version, refusal=None, subject=[])
    try:
        return see_other(".show", evaluation_id=admit_evaluation(actor, read_admission(version)).id)
    except Refusal as refusal:
        page = render_template("evaluations/new.html", version=version, refusal=refusal, subject=typed_subject())
        return page, refusal.status


@blueprint.post("/evaluations/preview")
def preview() -> ResponseReturnValue:
    """The file stays in the browser's form, which sends it again to save it."""
    try:
        return render_template("evaluations/_preview.html", preview=read_preview(), refusal=None)
    except Refusal as refusal:
        return render_template("evaluations/_preview.html", preview=None, refusal=refusal), refusal.status


@blueprint.get(_EVALUATION)
def show(evaluation_id: int) -> ResponseReturnValue:
    """Also what the page polls, so that its end leads to the report with or without JavaScript."""
    evaluation = get_evaluation(current_actor(), evaluation_id)
    if evaluation.is_finished:
        return see_other("reports.show", evaluation_id=evaluation_id)
    template = "evaluations/_progress.html" if is_htmx() else "evaluations/show.html"
    return render_template(template, evaluation=evaluation, refusal=None)


@blueprint.post(f"{_EVALUATION}/outputs")
def add_outputs(evaluation_id: int) -> ResponseReturnValue:
    evaluation = get_evaluation(current_actor(), evaluation_id)
    try:
        batch = read_batch()
        submit_outputs(current_actor(), evaluation, batch, more="more" in request.form)
    except Refusal as refusal:
        if is_htmx() or not evaluation.accepts_outputs:
            raise
        return render_template("evaluations/show.html", evaluation=evaluation, refusal=refusal), refusal.status
    flash(f"Took {counted(batch.outputs, 'output')}.")
    return see_other(".show", evaluation_id=evaluation_id)


@blueprint.post(f"{_EVALUATION}/close")
def close(evaluation_id: int) -> ResponseReturnValue:
    actor = current_actor()
    submit_outputs(actor, get_evaluation(actor, evaluation_id), batch_from_request([]), more=False)
    return see_other(".show", evaluation_id=evaluation_id)


@blueprint.post(f"{_EVALUATION}/cancel")
def cancel(evaluation_id: int) -> ResponseReturnValue:
    cancel_evaluation(current_actor(), get_evaluation(current_actor(), evaluation_id))
    return see_other(".show", evaluation_id=evaluation_id)


@blueprint.app_template_global()
def seconds_left(evaluation: Evaluation) -> float | None:
    """At the pace so far. None while that says nothing, as when outputs are still to come."""
    if evaluation.accepts_outputs or not evaluation.started_at or not 0 < evaluation.done < evaluation.total:
        return None
    return (now() - evaluation.started_at).total_seconds() * (evaluation.total - evaluation.done) / evaluation.done
