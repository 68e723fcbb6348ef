"""The Runners tab, with the repositories that they may check."""

import re

from flask import flash, render_template
from flask.typing import ResponseReturnValue

from evalbook.rules.refusal import Refusal
from evalbook.verification.repositories import register_repository, remove_repository, repositories_of
from evalbook.verification.runners import register_runner, revoke_runner, runners_of
from evalbook.verification.schemas import RepositorySchema, RunnerSchema
from evalbook.verification.waiting import first_evaluation_without_a_runner, runner_work
from evalbook.web.forms import load_form
from evalbook.web.shell import Link, current_actor, project_blueprint, see_other

blueprint = project_blueprint("settings_runners")
blueprint.add_app_template_global(runner_work)
blueprint.add_app_template_global(first_evaluation_without_a_runner)
NAVIGATION = [Link("settings", 50, "Runners", "settings_runners.runners", role="admin")]


@blueprint.get("/settings/runners")
def runners(
    start_with: tuple[str, str] | None = None,
    runner_refusal: Refusal | None = None,
    repository_refusal: Refusal | None = None,
) -> ResponseReturnValue:
    """`start_with` is a new runner's token and isolation."""
    actor, refusal = current_actor(), runner_refusal or repository_refusal
    actor.require("admin", "see the runners")
    page = render_template(
        "settings/runners.html",
        runners=runners_of(actor.project_id),
        repositories=repositories_of(actor),
        start_with=start_with,
        runner_refusal=runner_refusal,
        repository_refusal=repository_refusal,
    )
    return page, refusal.status if refusal else 200


@blueprint.post("/settings/runners")
def create() -> ResponseReturnValue:
    try:
        runner, token = register_runner(current_actor(), **load_form(RunnerSchema))
    except Refusal as refusal:
        return runners(runner_refusal=refusal)
    # No redirect: the token would have to wait in a cookie.
    return runners(start_with=(token, runner.isolation))


@blueprint.post("/settings/runners/<id:runner_id>/revoke")
def revoke(runner_id: int) -> ResponseReturnValue:
    revoke_runner(current_actor(), runner_id)
    flash("The runner was revoked.")
    return see_other(".runners")


@blueprint.post("/settings/runners/repositories")
def add_repository() -> ResponseReturnValue:
    try:
        register_repository(current_actor(), **load_form(RepositorySchema))
    except Refusal as refusal:
        return runners(repository_refusal=refusal)
    flash("The repository is registered.")
    return see_other(".runners")


@blueprint.post("/settings/runners/repositories/<id:repository_id>/remove")
def remove(repository_id: int) -> ResponseReturnValue:
    remove_repository(current_actor(), repository_id)
    flash("The repository was removed.")
    return see_other(".runners")


@blueprint.app_template_filter()
def without_colours(log: str) -> str:
    """Many test tools write a terminal's escape codes even into a pipe."""
    return re.sub(r"\x1b\[[0-9;?]*[A-Za-z]", "", log)
