"""The pages of suites."""

from typing import BinaryIO, cast

from flask import flash, render_template, request
from flask.typing import ResponseReturnValue

from evalbook.evaluations.models import Evaluation
from evalbook.evaluations.read import select_evaluations
from evalbook.files.table import Source
from evalbook.platform.paging import page_of
from evalbook.platform.serving import download, uploaded
from evalbook.reports.history import recent_reports
from evalbook.rules.refusal import Refusal
from evalbook.rules.validation import StrictSchema, Whole
from evalbook.rules.verdicts import verdict_sentence
from evalbook.suites.compare import compare_versions, settings_of
from evalbook.suites.file import write_suite_file
from evalbook.suites.models import Suite, SuiteVersion
from evalbook.suites.publish import activate_version, may_change
from evalbook.suites.read import get_suite_version, select_active_versions
from evalbook.suites.upload import publish_suite_file
from evalbook.web.forms import load_form, load_query, page_after
from evalbook.web.shell import Link, current_actor, project_blueprint, see_other
from evalbook.web.suite_charts import pass_rate_charts, weakest_rate
from evalbook.web.suite_editor import answer_form, dataset_choices, show_saved
from evalbook.web.suite_form import SuiteForm, describe_scorer

blueprint = project_blueprint("suites")
NAVIGATION = [Link("main", 10, "Suites", "suites.index")]
_IN_TREND, _IN_CHART, _RECENT = 12, 40, 10


class _Numbers(StrictSchema):
    version = Whole(load_default=None)
    base = Whole(load_default=None)
    dataset_id = Whole(load_default=None)


def _asked_version(suite_id: int) -> SuiteVersion:
    return get_suite_version(current_actor(), suite_id, load_query(_Numbers)["version"])


@blueprint.get("/suites")
def index() -> ResponseReturnValue:
    page = page_of(select_active_versions(current_actor()), SuiteVersion.suite_id, after=page_after())
    reports = recent_reports([version.suite_id for version in page.items], _IN_TREND)
    return render_template("suites/index.html", page=page, reports=reports, weakest_rate=weakest_rate)


@blueprint.route("/suites/new", methods=["GET", "POST"])
def new() -> ResponseReturnValue:
    if request.method == "POST":
        return answer_form(SuiteForm.posted(request.form), None)
    datasets = dataset_choices()
    dataset_id = load_query(_Numbers)["dataset_id"] or (datasets[0][0] if len(datasets) == 1 else "")
    return answer_form(SuiteForm.blank(str(dataset_id)), None)


@blueprint.route("/suites/<id:suite_id>/edit", methods=["GET", "POST"])
def edit(suite_id: int) -> ResponseReturnValue:
    version = _asked_version(suite_id)
    return answer_form(SuiteForm.posted(request.form) if request.method == "POST" else SuiteForm.of(version), version)


@blueprint.get("/suites/<id:suite_id>")
def show(suite_id: int) -> ResponseReturnValue:
    actor, version = current_actor(), _asked_version(suite_id)
    reports = recent_reports([suite_id], _IN_CHART)[suite_id]
    evaluations = select_evaluations(actor).filter_by(suite_id=suite_id)
    return render_template(
        "suites/show.html",
        version=version,
        may_activate=may_change(actor, version, get_suite_version(actor, suite_id)),
        may_edit=may_change(actor, version),
        latest=reports[-1] if reports else None,
        charts=pass_rate_charts(reports),
        evaluations=page_of(evaluations, Evaluation.id, limit=_RECENT, newest_first=True).items,
        describe_scorer=describe_scorer,
        settings_of=settings_of,
        verdict_sentence=verdict_sentence,
    )


@blueprint.get("/suites/<id:suite_id>/versions")
def versions(suite_id: int) -> ResponseReturnValue:
    actor = current_actor()
    active, query = get_suite_version(actor, suite_id), actor.select(SuiteVersion).filter_by(suite_id=suite_id)
    page = page_of(query, SuiteVersion.number, after=page_after(), newest_first=True)
    open_to_actor = {version.number for version in page.items if may_change(actor, version, active)}
    return render_template("suites/versions.html", version=active, page=page, open_to_actor=open_to_actor)


@blueprint.post("/suites/<id:suite_id>/versions/<id:number>/activate")
def activate(suite_id: int, number: int) -> ResponseReturnValue:
    activate_version(current_actor(), get_suite_version(current_actor(), suite_id, number))
    flash(f"Version {number} is now the active one.")
    return see_other(".versions", suite_id=suite_id)


@blueprint.get("/suites/<id:suite_id>/compare")
def compare(suite_id: int) -> ResponseReturnValue:
    actor, asked = current_actor(), load_query(_Numbers)
    version = get_suite_version(actor, suite_id, asked["version"] or actor.get(Suite, suite_id).latest_number)
    base = get_suite_version(actor, suite_id, asked["base"] or max(version.number - 1, 1))
    differences = compare_versions(base, version)
    return render_template("suites/compare.html", version=version, base=base, differences=differences)


@blueprint.get("/suites/<id:suite_id>/file")
def export(suite_id: int) -> ResponseReturnValue:
    version = _asked_version(suite_id)
    return download([write_suite_file(version)], f"{version.suite.name}.yaml", "application/yaml")


@blueprint.route("/suites/upload", methods=["GET", "POST"])
@blueprint.route("/suites/<id:suite_id>/upload", methods=["GET", "POST"])
def upload(suite_id: int | None = None) -> ResponseReturnValue:
    actor, refusal = current_actor(), None
    actor.require("member", "save a suite")
    suite = None if suite_id is None else actor.get(Suite, suite_id)
    if request.method == "POST":
        parts = request.files.getlist("data")
        data = [Source(part.filename, cast(BinaryIO, part.stream)) for part in parts if part.filename]
        try:
            dataset_id = load_form(_Numbers)["dataset_id"]
            file = uploaded("file")
            return show_saved(publish_suite_file(actor, file, suite=suite, dataset_id=dataset_id, data=data))
        except Refusal as error:
            refusal = error
    page = render_template("suites/upload.html", suite=suite, datasets=dataset_choices(), refusal=refusal)
    return page, refusal.status if refusal else 200
