"""Settings, and its first tab: the names of the project and the organization, and the signing key."""

from collections.abc import Callable

from flask import flash, render_template, request
from flask.typing import ResponseReturnValue

from evalbook.accounts import projects
from evalbook.accounts.models import Project
from evalbook.accounts.schemas import NameSchema
from evalbook.operations import deletion
from evalbook.reports.signing import current_signing_key
from evalbook.rules.refusal import Refusal
from evalbook.rules.validation import load
from evalbook.web.shell import Link, current_actor, current_person, project_blueprint, see_other

blueprint = project_blueprint("settings")
NAVIGATION = [Link("main", 900, "Settings", "settings.start"), Link("settings", 0, "Project", "settings.project")]


@blueprint.get("/settings")
def start() -> ResponseReturnValue:
    return see_other(".project")


@blueprint.get("/settings/project")
def project(refusal: Refusal | None = None) -> ResponseReturnValue:
    page = render_template("settings/project.html", signing_key=current_signing_key(), refusal=refusal)
    return page, refusal.status if refusal else 200


@blueprint.post("/settings/project/name")
def rename_project() -> ResponseReturnValue:
    return _save("name", lambda name: projects.rename_project(current_actor(), name), "The project was renamed.")


@blueprint.post("/settings/project/new")
def create_project() -> ResponseReturnValue:
    return _save("new_project", lambda name: projects.create_project(current_actor(), name), "This is the new project.")


@blueprint.post("/settings/project/organization")
def rename_organization() -> ResponseReturnValue:
    done = "The organization was renamed."
    return _save("organization", lambda name: projects.rename_organization(current_actor(), name), done)


@blueprint.post("/settings/project/new-organization")
def create_organization() -> ResponseReturnValue:
    founder, done = current_person(), "This is the new organization's first project."
    assert founder
    return _save("new_organization", lambda name: projects.create_organization(current_actor(), founder, name), done)


@blueprint.post("/settings/project/delete")
def delete_project() -> ResponseReturnValue:
    current_actor().require("admin", "delete a project")
    try:
        deletion.delete_project(current_actor(), request.form.get("confirmation", ""))
    except Refusal as refusal:
        return project(
            Refusal(refusal.code, refusal.message, status=refusal.status, fields={"confirmation": [refusal.message]})
        )
    flash("The project was deleted.")
    return see_other("home.start")


def _save(field: str, verb: Callable[[str], Project | None], done: str) -> ResponseReturnValue:
    """Each of the page's forms takes one name, in a field of its own."""
    current_actor().require("admin", "change these settings")
    try:
        created = verb(load(NameSchema(), {"name": request.form.get(field, "")})["name"])
    except Refusal as refusal:
        return project(Refusal(refusal.code, refusal.message, fields={field: refusal.fields["name"]}))
    flash(done)
    return see_other("home.overview", project_id=created.id) if created else see_other(".project")
