"""Legacy scorers: importing them, and comparing one with a suite."""

from flask import flash, render_template
from flask.typing import ResponseReturnValue

from evalbook.impact.legacy import count_results, import_legacy, remove_scorer, select_results
from evalbook.impact.models import LegacyResult, LegacyScorer
from evalbook.impact.scales import describe_scale
from evalbook.impact.shadow import compare_in_shadow
from evalbook.platform.paging import page_of
from evalbook.reports.listing import suites_by_name
from evalbook.rules.refusal import Refusal
from evalbook.rules.validation import StrictSchema, Whole
from evalbook.web.filters import counted
from evalbook.web.forms import chosen_file, load_query, page_after
from evalbook.web.shell import current_actor, project_blueprint, see_other

blueprint = project_blueprint("legacy")
blueprint.add_app_template_filter(describe_scale)


class _ShadowQuery(StrictSchema):
    suite_id = Whole(load_default=None)


@blueprint.get("/impact/legacy")
def index(refusal: Refusal | None = None) -> str:
    actor = current_actor()
    page = page_of(actor.select(LegacyScorer), LegacyScorer.id, after=page_after())
    return render_template("impact/legacy.html", page=page, counts=count_results(actor, page.items), refusal=refusal)


@blueprint.post("/impact/legacy")
def upload() -> ResponseReturnValue:
    try:
        imported = import_legacy(current_actor(), chosen_file())
    except Refusal as refusal:
        refusal.fields = refusal.fields or {"file": ["Nothing was imported. Correct the file and choose it again."]}
        return index(refusal), refusal.status
    new = f"Imported {counted(imported.new_scorers, 'scorer')} and {counted(imported.new_results, 'result')}."
    repeats = [f"Skipped {counted(imported.duplicate_results, 'duplicate')}."] if imported.duplicate_results else []
    flash(" ".join([new, *repeats, *imported.notes]))
    return see_other(".index")


@blueprint.get("/impact/legacy/<id:scorer_id>")
def show(scorer_id: int) -> ResponseReturnValue:
    actor, suite_id, after = current_actor(), load_query(_ShadowQuery)["suite_id"], page_after()
    scorer = actor.get(LegacyScorer, scorer_id)
    shadow = compare_in_shadow(actor, scorer, suite_id) if suite_id else None
    return render_template(
        "impact/legacy_scorer.html",
        scorer=scorer,
        counts=count_results(actor, [scorer])[scorer.name],
        suites=suites_by_name(actor),
        suite_id=suite_id,
        shadow=shadow,
        page=shadow.page(after) if shadow else page_of(select_results(actor, scorer), LegacyResult.id, after=after),
    )


@blueprint.post("/impact/legacy/<id:scorer_id>/remove")
def remove(scorer_id: int) -> ResponseReturnValue:
    remove_scorer(current_actor(), scorer_id)
    flash("The scorer and its results are removed.")
    return see_other(".index")
