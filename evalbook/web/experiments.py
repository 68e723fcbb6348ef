"""Experiments: the list, starting one, and following it to its conclusion."""

from typing import Any

from flask import render_template, request
from flask.typing import ResponseReturnValue

from evalbook.accounts.access import Actor
from evalbook.evaluations.models import Evaluation
from evalbook.evaluations.read import select_evaluations
from evalbook.experiments.ci_file import ci_suite_file
from evalbook.experiments.compare import sentence_of
from evalbook.experiments.models import Experiment
from evalbook.experiments.plan import estimate_experiment
from evalbook.experiments.playground_variants import saved_variants
from evalbook.experiments.read import experiment_id_of, page_experiments
from evalbook.experiments.start import cancel_experiment, start_experiment
from evalbook.platform.database import db
from evalbook.reports.listing import suites_by_name
from evalbook.rules.comparisons import describe_left_out, difference_figures, figure
from evalbook.rules.digests import digest_of
from evalbook.rules.limits import MAX_VARIANTS
from evalbook.rules.refusal import Refusal
from evalbook.rules.values import encode
from evalbook.suites.models import SuiteVersion
from evalbook.suites.read import get_suite_version, select_active_versions
from evalbook.targets.models import Binding, ModelConnection
from evalbook.web.experiment_charts import milliseconds, reach_of
from evalbook.web.experiment_form import ExperimentDraft
from evalbook.web.experiment_results import Side, headline, results_context
from evalbook.web.forms import page_after
from evalbook.web.outputs_upload import read_preview
from evalbook.web.shell import Link, current_actor, is_htmx, project_blueprint, see_other

blueprint = project_blueprint("experiments")
NAVIGATION = [Link("main", 35, "Experiments", "experiments.index")]
_EXPERIMENT = "/experiments/<id:experiment_id>"
_EARLIER_OFFERED = 100

for _helper in (ci_suite_file, describe_left_out, difference_figures, headline, milliseconds, reach_of, sentence_of):
    blueprint.add_app_template_global(_helper)
blueprint.add_app_template_global(figure, "difference_figure")


@blueprint.app_template_global()
def experiment_of(evaluation: Evaluation) -> Experiment | None:
    experiment_id = experiment_id_of(evaluation.id)
    return db.session.get(Experiment, experiment_id) if experiment_id else None


@blueprint.get("/experiments")
def index() -> ResponseReturnValue:
    return render_template("experiments/index.html", page=page_experiments(current_actor(), after=page_after()))


@blueprint.route("/experiments/new", methods=["GET", "POST"])
def new() -> ResponseReturnValue:
    """A POST with `prefill`, or with an `action` other than start, only shows the form as it was sent."""
    actor, draft = _admin(), ExperimentDraft.from_request()
    if request.method != "POST" or request.form.get("prefill") or request.form.get("action", "start") != "start":
        return _form(actor, draft, None)
    try:
        wanted = draft.as_request(with_files=True)
        # A form that was changed after going back is another request.
        sent = [sorted(request.form.items()), sorted((name, file.filename) for name, file in request.files.items())]
        key = f"form:{draft.key.encode().hex()}:{digest_of(encode(sent).encode())}"
        return see_other(".show", experiment_id=start_experiment(actor, wanted, idempotency_key=key).id)
    except Refusal as refusal:
        return _form(actor, draft, draft.marked(refusal)), refusal.status


@blueprint.post("/experiments/estimate")
def estimate() -> ResponseReturnValue:
    return render_template("experiments/_estimate.html", **_estimate(_admin(), ExperimentDraft.from_request()))


@blueprint.post("/experiments/columns/<id:slot>")
def columns(slot: int) -> ResponseReturnValue:
    """The file stays in the browser's form, which sends it again to start."""
    _admin()
    prefix = f"variants.{slot}."
    try:
        return render_template("experiments/_columns.html", prefix=prefix, preview=read_preview(prefix))
    except Refusal as refusal:
        return render_template("shell/_refusal.html", refusal=refusal), refusal.status


@blueprint.get(_EXPERIMENT)
def show(experiment_id: int) -> ResponseReturnValue:
    """Also what the page polls, so that its end leads to the conclusion with or without JavaScript."""
    experiment = current_actor().get(Experiment, experiment_id)
    if not experiment.ending:
        template = "experiments/_progress.html" if is_htmx() else "experiments/show.html"
        return render_template(template, experiment=experiment)
    if is_htmx():
        return see_other(".show", experiment_id=experiment_id)
    sides = [Side(variant.name, variant.evaluation, variant.figures or {}) for variant in experiment.variants]
    return render_template(
        "experiments/show.html", experiment=experiment, **results_context(sides, experiment.comparisons)
    )


@blueprint.post(f"{_EXPERIMENT}/cancel")
def cancel(experiment_id: int) -> ResponseReturnValue:
    cancel_experiment(current_actor(), current_actor().get(Experiment, experiment_id))
    return see_other(".show", experiment_id=experiment_id)


def _admin() -> Actor:
    current_actor().require("admin", "start an experiment")
    return current_actor()


def _form(actor: Actor, draft: ExperimentDraft, refusal: Refusal | None) -> str:
    with_examples = select_active_versions(actor).where(SuiteVersion.dataset_version_id.is_not(None))
    usable = set(db.session.scalars(with_examples.with_only_columns(SuiteVersion.suite_id)))
    # One that was asked for stays, so that the form says what it lacks and never swaps it for another.
    suites = [one for one in suites_by_name(actor) if one.id in usable or str(one.id) == draft.shared["suite_id"]]
    if not suites:
        return render_template("experiments/new.html", version=None)
    suite = next((suite for suite in suites if str(suite.id) == draft.shared["suite_id"]), suites[0])
    draft.shared["suite_id"] = str(suite.id)
    finished = select_evaluations(actor).filter_by(suite_id=suite.id).where(Evaluation.verdict.is_not(None))
    earlier = db.session.scalars(finished.order_by(Evaluation.id.desc()).limit(_EARLIER_OFFERED))
    bindings, models = (
        db.session.scalars(actor.select(kind).order_by(kind.name)) for kind in (Binding, ModelConnection)
    )
    draft.open_saved(saved := saved_variants(actor))
    return render_template(
        "experiments/new.html",
        saved=saved,
        version=get_suite_version(actor, suite.id),
        suites=[(suite.id, suite.name) for suite in suites],
        earlier=[(one.id, f"Evaluation #{one.id} {one.label or ''} ({one.verdict})") for one in earlier],
        bindings=[(binding.id, binding.name) for binding in bindings],
        models=[model.name for model in models],
        may_add=len(draft.variants) < MAX_VARIANTS,
        refusal=refusal,
        **_estimate(actor, draft),
    )


def _estimate(actor: Actor, draft: ExperimentDraft) -> dict[str, Any]:
    try:
        wanted = draft.as_request(with_files=False)
        return {"draft": draft, "estimate": estimate_experiment(actor, wanted), "budget": wanted["budget_usd"]}
    except Refusal as refusal:
        return {"draft": draft, "estimate": None, "obstacle": refusal.message}
