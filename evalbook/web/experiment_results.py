"""What the page of a comparison shows, for an experiment or for any two evaluations."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from marshmallow import fields, validate

from evalbook.evaluations.models import Evaluation
from evalbook.experiments.compare import leading_check
from evalbook.experiments.grid import page_grid
from evalbook.platform.paging import Page
from evalbook.reports.read import report_of
from evalbook.rules.comparisons import BY_PREFERENCE
from evalbook.rules.refusal import not_found
from evalbook.rules.validation import StrictSchema, Whole
from evalbook.rules.values import JsonObject
from evalbook.scorers.pairing import CHANGES
from evalbook.web.experiment_charts import scatter
from evalbook.web.forms import load_query

_MOST_COLUMNS = 4


class Side(NamedTuple):
    name: str
    evaluation: Evaluation
    figures: JsonObject


class ResultsQuery(StrictSchema):
    check = fields.String(load_default=None)
    variant = Whole(load_default=None)
    change = fields.String(validate=validate.OneOf((*CHANGES, "all")), load_default=None)
    after = Whole(0, load_default=None)


def headline(comparisons: Sequence[JsonObject], run: Evaluation, check_id: str | None = None) -> list[JsonObject]:
    """Each variant's comparison on one check, by default the one to open with."""
    if not comparisons:
        return []
    required = {check.id for check in run.suite_version.checks if check.required}
    check_id = check_id or leading_check(comparisons, required)
    return [one for one in comparisons if one["check"] == check_id]


def results_context(sides: list[Side], comparisons: list[JsonObject]) -> dict[str, Any]:
    """For experiments/_results.html. The first side is the baseline."""
    query = load_query(ResultsQuery)
    leading = headline(comparisons, sides[-1].evaluation, query["check"])
    if comparisons and not leading:
        raise not_found("check")
    bodies = [report_of(side.evaluation).body for side in sides]
    check_id = leading[0]["check"] if leading else bodies[0]["checks"][0]["id"]
    checks = [next((check for check in body["checks"] if check["id"] == check_id), None) for body in bodies]
    context = {"sides": sides, "bodies": bodies, "checks": checks, "check_id": check_id}
    context |= {"comparisons": comparisons, "leading": leading, "charts": []}
    if not leading:
        return context
    measure = "score" if any(one["measure"] == "score" for one in leading) else "pass_rate"
    plotted = [(side.name, check, side.figures) for side, check in zip(sides, checks, strict=True)]
    if leading[0]["method"] != BY_PREFERENCE:
        context["charts"] = [chart for by in ("cost", "latency") if (chart := scatter(measure, plotted, by))]
    return context | {"measure": measure} | _grid(sides, leading, query)


def _grid(sides: list[Side], leading: list[JsonObject], query: JsonObject) -> dict[str, Any]:
    rivals = {side.evaluation.id: (side, one) for side, one in zip(sides[1:], leading, strict=True)}
    if (wanted := query["variant"] or sides[1].evaluation.id) not in rivals:
        raise not_found("variant")
    chosen, comparison = rivals[wanted]
    counts = {name: comparison[name] for name in ("broken", "fixed", "undecided")} | comparison["unpaired"]
    counts["same"] = comparison["pairs"] - comparison["fixed"] - comparison["broken"]
    counts["all"] = sum(counts.values()) - counts["removed"]
    change = query["change"] or ("broken" if counts["broken"] else "all")
    columns = sides if len(sides) <= _MOST_COLUMNS else [sides[0], chosen]
    shown, only = [side.evaluation for side in columns], None if change == "all" else change
    grid = page_grid(shown, chosen.evaluation, comparison, only, query["after"]) if counts[change] else Page([], None)
    return {"chosen": chosen, "focus": comparison, "counts": counts, "change": change, "columns": columns, "grid": grid}
