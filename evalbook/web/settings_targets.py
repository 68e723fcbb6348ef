"""The Endpoints and Models tabs."""

from flask import flash, render_template, request
from flask.typing import ResponseReturnValue

from evalbook.platform.database import db
from evalbook.rules.refusal import Refusal
from evalbook.targets.direct import send_test_request
from evalbook.targets.endpoints import Answer
from evalbook.targets.manage import create_target, delete_target, update_target
from evalbook.targets.models import Binding, ModelConnection
from evalbook.web.shell import Link, current_actor, project_blueprint, see_other
from evalbook.web.target_form import read_target, read_test_sample, shown_values, typed_rows

blueprint = project_blueprint("settings_targets")
NAVIGATION = [
    Link("settings", 30, "Endpoints", "settings_targets.endpoints", role="admin"),
    Link("settings", 40, "Models", "settings_targets.models", role="admin"),
]
_KINDS: dict[str, type[Binding | ModelConnection]] = {"endpoints": Binding, "models": ModelConnection}
_TAB = "/settings/<any(endpoints, models):tab>"


@blueprint.before_request
def _require_admin() -> None:
    current_actor().require("admin", "manage endpoints and models")


@blueprint.get("/settings/endpoints")
def endpoints() -> ResponseReturnValue:
    return _list("endpoints")


@blueprint.get("/settings/models")
def models() -> ResponseReturnValue:
    return _list("models")


def _list(tab: str) -> ResponseReturnValue:
    targets = db.session.scalars(current_actor().select(_KINDS[tab]).order_by(_KINDS[tab].name)).all()
    return render_template("targets/index.html", tab=tab, targets=targets)


@blueprint.route(f"{_TAB}/new", methods=["GET", "POST"])
def new(tab: str) -> ResponseReturnValue:
    if request.method != "POST":
        return _page(tab, None)
    try:
        target = create_target(current_actor(), _KINDS[tab], read_target(_KINDS[tab]))
    except Refusal as refusal:
        return _page(tab, None, refusal=refusal)
    flash("Saved. Send a test request to see that it answers.")
    return see_other(".edit", tab=tab, target_id=target.id)


@blueprint.route(f"{_TAB}/<id:target_id>", methods=["GET", "POST"])
def edit(tab: str, target_id: int) -> ResponseReturnValue:
    target = _target(tab, target_id)
    if request.method != "POST":
        return _page(tab, target)
    try:
        update_target(current_actor(), target, read_target(_KINDS[tab]))
    except Refusal as refusal:
        return _page(tab, target, refusal=refusal)
    flash("Saved. Evaluations that are running keep the settings that they began with.")
    return see_other(".edit", tab=tab, target_id=target_id)


@blueprint.post(f"{_TAB}/<id:target_id>/test")
def test(tab: str, target_id: int) -> ResponseReturnValue:
    target = _target(tab, target_id)
    try:
        return _page(tab, target, answer=send_test_request(current_actor(), target, read_test_sample()))
    except Refusal as refusal:
        return _page(tab, target, test_refusal=refusal)


@blueprint.post(f"{_TAB}/<id:target_id>/delete")
def delete(tab: str, target_id: int) -> ResponseReturnValue:
    delete_target(current_actor(), _target(tab, target_id))
    flash("Deleted. Its reports stay.")
    return see_other(f".{tab}")


def _target(tab: str, target_id: int) -> Binding | ModelConnection:
    actor = current_actor()
    return actor.get(Binding, target_id) if tab == "endpoints" else actor.get(ModelConnection, target_id)


def _page(
    tab: str,
    target: Binding | ModelConnection | None,
    *,
    refusal: Refusal | None = None,
    answer: Answer | None = None,
    test_refusal: Refusal | None = None,
) -> ResponseReturnValue:
    page = render_template(
        "targets/edit.html",
        tab=tab,
        target=target,
        saved=shown_values(_KINDS[tab], target),
        typed_rows=typed_rows,
        refusal=refusal,
        answer=answer,
        test_refusal=test_refusal,
    )
    refused = refusal or test_refusal
    return page, refused.status if refused else 200
