"""A person's own name and password. The forms post outside the project, where a viewer may write too."""

from flask import Blueprint, flash, g, render_template, request, url_for
from flask.typing import ResponseReturnValue

from evalbook.accounts.access import person_as_actor
from evalbook.accounts.identities import unlink_identity
from evalbook.accounts.members import rename_person
from evalbook.accounts.models import Person
from evalbook.accounts.schemas import NameSchema, PasswordChangeSchema
from evalbook.accounts.sign_in import change_password
from evalbook.rules.refusal import Refusal
from evalbook.rules.validation import StrictSchema, Whole
from evalbook.web.forms import load_form
from evalbook.web.shell import Link, current_person, see_other
from evalbook.web.sign_in import start_session
from evalbook.web.single_sign_on import leave_for_provider

blueprint = Blueprint("settings_account", __name__)
NAVIGATION = [Link("settings", 900, "Your account", "settings_account.account")]


class _CameFrom(StrictSchema):
    project = Whole(required=True)


@blueprint.get("/p/<id:project_id>/settings/account")
def account(refusal: Refusal | None = None) -> ResponseReturnValue:
    # A refused form is answered outside this page's path, which is what the menus go by.
    marked = ("settings.start", "settings_account.account")
    page = render_template("settings/account.html", refusal=refusal, is_here=lambda link: link.endpoint in marked)
    return page, refusal.status if refusal else 200


@blueprint.post("/account/name")
def set_name() -> ResponseReturnValue:
    person = _person_in_project()
    try:
        rename_person(person, **load_form(NameSchema))
    except Refusal as refusal:
        return account(refusal)
    flash("Your name was saved.")
    return see_other(".account")


@blueprint.post("/account/password")
def set_password() -> ResponseReturnValue:
    person = _person_in_project()
    try:
        change_password(person, request.remote_addr or "", **load_form(PasswordChangeSchema))
    except Refusal as refusal:
        return account(refusal)
    start_session(person)
    flash("Your password was changed, and your other sessions were ended.")
    return see_other(".account")


@blueprint.post("/account/sso/link")
def link_sso() -> ResponseReturnValue:
    person = _person_in_project()
    return leave_for_provider(url_for(".account"), link_to=person.id)


@blueprint.post("/account/sso/unlink")
def unlink_sso() -> ResponseReturnValue:
    unlink_identity(_person_in_project())
    flash("Only your password signs you in now.")
    return see_other(".account")


def _person_in_project() -> Person:
    """The answer is shown in the project that the form came from."""
    person = current_person()
    assert person
    g.actor = person_as_actor(person, load_form(_CameFrom)["project"])
    g.project_id = g.actor.project_id
    return person
