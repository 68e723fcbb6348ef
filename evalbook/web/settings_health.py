"""The health tab of Settings."""

from flask import render_template
from flask.typing import ResponseReturnValue

from evalbook.operations.health import health_of
from evalbook.web.shell import Link, current_actor, project_blueprint

blueprint = project_blueprint("settings_health")
NAVIGATION = [Link("settings", 85, "Health", "settings_health.health", "admin")]


@blueprint.get("/settings/health")
def health() -> ResponseReturnValue:
    current_actor().require("admin", "see the installation's health")
    return render_template("settings/health.html", health=health_of(current_actor()))
