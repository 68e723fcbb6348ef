"""Where a person lands."""

from datetime import timedelta

from flask import Blueprint, Response, g, render_template, request
from flask.typing import ResponseReturnValue

from evalbook.accounts.projects import projects_of
from evalbook.datasets.models import Dataset
from evalbook.evaluations.models import UNFINISHED, Evaluation
from evalbook.platform.database import db
from evalbook.platform.paging import page_of
from evalbook.reports.listing import latest_reports_not_passing, select_listed_evaluations, select_reports
from evalbook.reports.models import Report
from evalbook.rules.refusal import Refusal
from evalbook.suites.models import Suite
from evalbook.web.shell import Link, current_actor, current_person, see_other

blueprint = Blueprint("home", __name__)
NAVIGATION = [Link("main", 0, "Overview", "home.overview")]
# A cookie of its own, because signing in clears the session.
_LAST_PROJECT = "evalbook_project"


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
    if recent or running.items:
        failing = latest_reports_not_passing(actor)
        return render_template("home/overview.html", recent=recent, running=running, failing=failing)
    has_dataset, has_suite = (db.session.scalar(actor.select(model).limit(1)) is not None for model in (Dataset, Suite))
    return render_template("home/first_steps.html", has_dataset=has_dataset, has_suite=has_suite)
