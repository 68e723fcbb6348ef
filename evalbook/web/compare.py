"""Comparing any two finished evaluations of a suite."""

from flask import render_template
from flask.typing import ResponseReturnValue

from evalbook.evaluations.models import Evaluation
from evalbook.evaluations.read import get_evaluation
from evalbook.experiments.compare import compare_two_or_ask, title_of
from evalbook.platform.paging import page_of
from evalbook.reports.listing import select_listed_evaluations
from evalbook.rules.validation import StrictSchema, Whole
from evalbook.web.experiment_results import Side, results_context
from evalbook.web.forms import load_query, page_after
from evalbook.web.shell import current_actor, is_htmx, project_blueprint, reload_page

blueprint = project_blueprint("compare")


class CompareQuery(StrictSchema):
    baseline = Whole(load_default=None)


@blueprint.get("/reports/<id:evaluation_id>/compare")
def show(evaluation_id: int) -> ResponseReturnValue:
    actor = current_actor()
    run, baseline_id = get_evaluation(actor, evaluation_id), load_query(CompareQuery)["baseline"]
    if baseline_id is None:
        others = select_listed_evaluations(actor).filter_by(suite_id=run.suite_id)
        others = others.where(Evaluation.verdict.is_not(None), Evaluation.id != run.id)
        page = page_of(others, Evaluation.id, after=page_after(), newest_first=True)
        return render_template("experiments/choose_baseline.html", run=run, page=page)
    baseline = get_evaluation(actor, baseline_id)
    if (compared := compare_two_or_ask(baseline, run)) is None:
        return render_template("reports/comparing.html", run=run, baseline=baseline)
    if is_htmx():
        return reload_page()
    comparisons, figures = compared
    sides = [Side(title_of(side), side, own) for side, own in zip((baseline, run), figures, strict=True)]
    return render_template(
        "experiments/compare.html", run=run, baseline=baseline, **results_context(sides, comparisons)
    )
