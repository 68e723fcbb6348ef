"""Gates: each subject with the report that decides for it, and one gate with its logs and attempts."""

from flask import render_template
from flask.typing import ResponseReturnValue
from marshmallow import fields, validate

from evalbook.accounts.access import Actor
from evalbook.evaluations.models import Evaluation
from evalbook.evaluations.read import get_evaluation
from evalbook.peers.links import live_links
from evalbook.platform.database import db
from evalbook.platform.paging import Page, page_of
from evalbook.reports import gates
from evalbook.reports.listing import suites_by_name
from evalbook.reports.models import Gate, Report
from evalbook.reports.read import report_of
from evalbook.rules.validation import Name, StrictSchema, Whole
from evalbook.suites.read import select_active_versions
from evalbook.verification.repositories import repositories_of
from evalbook.verification.runners import has_isolated_runner_online
from evalbook.web.forms import load_query, page_after
from evalbook.web.shell import Link, current_actor, project_blueprint

blueprint = project_blueprint("gates")
blueprint.add_app_template_global(gates.name_subject)
blueprint.add_app_template_global(gates.explain_verdicts)
NAVIGATION = [Link("main", 50, "Gates", "gates.index")]
_VERDICTS = ("pass", "fail", "error", "inconclusive")
_STATUSES = ("current", "expired")
_MOST_UNDER_WAY = 20


class GatesQuery(StrictSchema):
    verdict = fields.String(validate=validate.OneOf(_VERDICTS))
    suite_id = Whole()
    status = fields.String(validate=validate.OneOf(_STATUSES))
    q = Name(pre_load=lambda text: text.strip() or None, allow_none=True)


@blueprint.app_template_global()
def gate_setup(actor: Actor) -> dict[str, object]:
    """Which of the things that a commit's gate needs are there."""
    versions = db.session.scalars(select_active_versions(actor)).all()
    return {
        "repository": next((one.full_name for one in repositories_of(actor)), None),
        "runner": has_isolated_runner_online(actor.project_id),
        "suite": next((one.suite.name for one in versions if "release_gate" in one.modes), None),
        "link": bool(live_links(actor)),
    }


@blueprint.get("/gates")
def index() -> ResponseReturnValue:
    actor, wanted, after = current_actor(), load_query(GatesQuery), page_after()
    page = page_of(gates.select_deciding_reports(actor, **wanted), Report.id, after=after, newest_first=True)
    under_way: Page[Evaluation] = Page([], None)
    if after is None and not wanted.keys() & {"verdict", "status"}:
        unfinished = gates.select_gates_under_way(actor, **wanted)
        under_way = page_of(unfinished, Evaluation.id, limit=_MOST_UNDER_WAY, newest_first=True)
    return render_template(
        "gates/index.html",
        page=page,
        attempts=gates.count_attempts(page.items),
        sentences=gates.explain_verdicts(page.items),
        under_way=under_way,
        wanted=wanted,
        suites=suites_by_name(actor),
        verdicts=_VERDICTS,
        statuses=_STATUSES,
    )


@blueprint.get("/gates/<id:gate_id>")
def show(gate_id: int) -> ResponseReturnValue:
    actor = current_actor()
    gate = actor.get(Gate, gate_id)
    evaluation = get_evaluation(actor, gate.current_evaluation_id)
    report, unfinished = report_of(evaluation), gates.select_attempts_under_way(actor, gate)
    return render_template(
        "gates/show.html",
        evaluation=evaluation,
        report=report,
        sentence=gates.explain_verdicts([report])[report.id],
        case=gates.subject_case(evaluation),
        attempts=gates.count_attempts([report])[gate.id],
        page=page_of(gates.select_attempts(actor, gate), Evaluation.id, after=page_after(), newest_first=True),
        under_way=page_of(unfinished, Evaluation.id, limit=_MOST_UNDER_WAY, newest_first=True),
    )
