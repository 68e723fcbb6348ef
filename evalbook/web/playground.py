"""The playground: one form, whose buttons say by their `action` what to do with it."""

from flask import render_template, request
from flask.typing import ResponseReturnValue

from evalbook.accounts.access import Actor
from evalbook.experiments import playground
from evalbook.experiments.plan import about_variant
from evalbook.experiments.playground_variants import SavedVariant, delete_variant, save_variant, saved_variants
from evalbook.platform.database import db
from evalbook.reports.listing import suites_by_name
from evalbook.rules.refusal import Refusal
from evalbook.rules.validation import StrictSchema, Whole, load
from evalbook.suites.read import get_suite_version
from evalbook.targets.models import ModelConnection
from evalbook.web.experiment_form import ExperimentDraft, VariantDraft
from evalbook.web.playground_form import open_variant, typed_columns, typed_example_ids
from evalbook.web.shell import Link, current_actor, project_blueprint

blueprint = project_blueprint("playground")
NAVIGATION = [Link("main", 37, "Playground", "playground.show", role="admin")]


class _Ids(StrictSchema):
    suite_id = Whole()
    variant_id = Whole()


def _id(name: str, text: str) -> int:
    number: int = load(_Ids(), {name: text})[name]
    return number


@blueprint.route("/playground", methods=["GET", "POST"])
def show() -> ResponseReturnValue:
    actor = current_actor()
    actor.require("admin", "use the playground")
    columns, action = typed_columns(), request.form.get("action", "")
    run = notice = refusal = None
    try:
        if action == "run":
            run = _run(actor, columns)
        else:
            notice = _act_on_variant(actor, columns, action)
    except Refusal as refused:
        refusal = ExperimentDraft({}, columns).marked(refused)
    models = db.session.scalars(actor.select(ModelConnection).order_by(ModelConnection.name))
    page = render_template(
        "playground/show.html",
        suites=[(suite.id, suite.name) for suite in suites_by_name(actor)],
        models=[model.name for model in models],
        saved=saved_variants(actor),
        limits=playground,
        columns=columns,
        run=run,
        notice=notice,
        refusal=refusal,
    )
    return page, refusal.status if refusal else 200


def _run(actor: Actor, columns: list[VariantDraft]) -> playground.Run:
    version, prompts = get_suite_version(actor, _id("suite_id", request.form.get("suite_id", ""))), []
    for place, column in enumerate(columns):
        with about_variant(place, column.name):
            prompts.append((column.name, column.prompt.as_prompt()))
    return playground.run_prompts(actor, version, prompts, typed_example_ids())


def _act_on_variant(actor: Actor, columns: list[VariantDraft], action: str) -> str | None:
    verb, _, variant_id = action.partition(".")
    if verb == "open":
        open_variant(columns, actor.get(SavedVariant, _id("variant_id", variant_id)))
    elif verb == "delete":
        delete_variant(actor, _id("variant_id", variant_id))
        return "The saved variant was deleted."
    for place, column in enumerate(columns):
        if action == f"{column.prefix}save":
            with about_variant(place, column.name):
                return f"Saved “{save_variant(actor, column.prompt.as_prompt() | {'name': column.name}).name}”."
    return None
