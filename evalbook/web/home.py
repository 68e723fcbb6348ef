"""Where a person lands."""

from datetime import datetime, timedelta
from typing import NamedTuple

from flask import Blueprint, Response, current_app, g, render_template, request
from flask.typing import ResponseReturnValue
from markupsafe import Markup

from evalbook.accounts.access import Actor
from evalbook.accounts.projects import projects_of
from evalbook.datasets.models import Dataset
from evalbook.evaluations.models import UNFINISHED, Evaluation
from evalbook.peers.links import live_links
from evalbook.platform.database import db
from evalbook.platform.paging import page_of
from evalbook.proposals.stalled import blocked_proposals, drafts_to_send
from evalbook.reports.gates import explain_verdicts
from evalbook.reports.listing import (
    latest_reports_not_passing,
    select_gates_blocked_since,
    select_listed_evaluations,
    select_reports,
)
from evalbook.reports.models import Report
from evalbook.review.summary import latest_drops
from evalbook.rules.refusal import Refusal
from evalbook.rules.times import now
from evalbook.suites.models import Suite
from evalbook.web.filters import slot
from evalbook.web.shell import Link, current_actor, current_person, see_other

blueprint = Blueprint("home", __name__)
NAVIGATION = [Link("main", 0, "Overview", "home.overview")]
# A cookie of its own, because signing in clears the session.
_LAST_PROJECT = "evalbook_project"
_RECENT_DAYS = 7


class _Concern(NamedTuple):
    """A template in home/attention/ gives the notice, and sets `summary` to its words in the opening sentence."""

    summary: str
    notice: Markup


@blueprint.get("/")
def start() -> ResponseReturnValue:
    person = current_person()
    assert person
    if not (projects := projects_of(person)):
        raise Refusal("NO_PROJECT", "You are not in any project. Ask an admin for an invitation link.", status=404)
    last = request.cookies.get(_LAST_PROJECT)
    return see_other(".overview", project_id=next((p for p in projects if str(p.id) == last), projects[0]).id)


@blueprint.after_app_request
def remember_project(response: Response) -> Response:
    # A tab that polls in the background is not the project in use.
    if g.get("actor") and "HX-Request" not in request.headers:
        project = str(g.actor.project_id)
        if request.cookies.get(_LAST_PROJECT) != project:
            response.set_cookie(_LAST_PROJECT, project, timedelta(days=365), httponly=True, samesite="Lax")
    return response


@blueprint.get("/p/<id:project_id>/")
def overview() -> ResponseReturnValue:
    actor = current_actor()
    recent = page_of(select_reports(actor), Report.id, limit=10, newest_first=True).items
    unfinished = select_listed_evaluations(actor).where(Evaluation.status.in_(UNFINISHED))
    running = page_of(unfinished, Evaluation.id, limit=10, newest_first=True)
    since = now() - timedelta(days=_RECENT_DAYS)
    concerns = _concerns(actor, since)
    if recent or running.items or concerns:
        # A recent gate has a notice, which says more.
        failing = [one for one in latest_reports_not_passing(actor) if not (one.gate_id and one.issued_at >= since)]
        return render_template("home/overview.html", recent=recent, running=running, failing=failing, concerns=concerns)
    has_dataset, has_suite = (db.session.scalar(actor.select(model).limit(1)) is not None for model in (Dataset, Suite))
    return render_template("home/first_steps.html", has_dataset=has_dataset, has_suite=has_suite)


def _concerns(actor: Actor, since: datetime) -> list[_Concern]:
    blocked_gates = page_of(select_gates_blocked_since(actor, since), Report.id, limit=3, newest_first=True)
    found = {
        "blocked_gates": blocked_gates,
        "sentences": explain_verdicts(blocked_gates.items),
        "drops": latest_drops(actor, since),
        # With no link, a draft is all that a proposal becomes.
        "drafts": drafts_to_send(actor, since) if live_links(actor) else [],
        "blocked_proposals": blocked_proposals(actor),
    }
    current_app.update_template_context(found)
    parts = (current_app.jinja_env.get_template(name).make_module(found) for name in slot("home/attention"))
    return [_Concern(vars(part)["summary"], notice) for part in parts if (notice := Markup(part).strip())]
