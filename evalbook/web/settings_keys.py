"""The API keys tab."""

from flask import flash, render_template
from flask.typing import ResponseReturnValue

from evalbook.accounts.keys import create_key, keys_of, revoke_key
from evalbook.accounts.schemas import KeySchema
from evalbook.rules.refusal import Refusal
from evalbook.web.forms import load_form
from evalbook.web.shell import Link, current_actor, project_blueprint, see_other

blueprint = project_blueprint("settings_keys")
NAVIGATION = [Link("settings", 20, "API keys", "settings_keys.keys", role="admin")]


@blueprint.get("/settings/keys")
def keys(new_key: str | None = None, refusal: Refusal | None = None) -> ResponseReturnValue:
    page = render_template("settings/keys.html", keys=keys_of(current_actor()), new_key=new_key, refusal=refusal)
    return page, refusal.status if refusal else 200


@blueprint.post("/settings/keys")
def create() -> ResponseReturnValue:
    try:
        # No redirect: the key would have to wait in a cookie.
        return keys(new_key=create_key(current_actor(), **load_form(KeySchema)))
    except Refusal as refusal:
        return keys(refusal=refusal)


@blueprint.post("/settings/keys/<id:key_id>/revoke")
def revoke(key_id: int) -> ResponseReturnValue:
    revoke_key(current_actor(), key_id)
    flash("The key was revoked.")
    return see_other(".keys")
