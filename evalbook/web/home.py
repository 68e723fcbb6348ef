"""Where a person lands."""

from flask import Blueprint, render_template
from flask.typing import ResponseReturnValue

from evalbook.accounts.projects import projects_of
from evalbook.rules.refusal import Refusal
from evalbook.web.shell import Link, current_person, see_other

blueprint = Blueprint("home", __name__)
NAVIGATION = [Link("main", 0, "Overview", "home.overview")]


@blueprint.get("/")
def start() -> ResponseReturnValue:
    person = current_person()
    assert person
    if not (projects := projects_of(person)):
        raise Refusal("NO_PROJECT", "You are not in any project. Ask an admin for an invitation link.", status=404)
    return see_other(".overview", project_id=projects[0].id)


@blueprint.get("/p/<id:project_id>/")
def overview() -> ResponseReturnValue:
    return render_template("home/overview.html")
