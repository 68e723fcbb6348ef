"""Signing in and out, and joining by an invitation link."""

import re
import time

from flask import Blueprint, redirect, render_template, request, session
from flask.typing import ResponseReturnValue
from flask_login import login_user, logout_user

from evalbook.accounts.invitations import accept_invitation, find_invitation, sign_up
from evalbook.accounts.models import Person
from evalbook.accounts.projects import DEMO_PROJECT, projects_of
from evalbook.accounts.schemas import SignUpSchema
from evalbook.accounts.sign_in import end_sessions, sign_in
from evalbook.rules.refusal import Refusal
from evalbook.web.forms import load_form
from evalbook.web.shell import SignedIn, current_person, public, see_other

blueprint = Blueprint("sign_in", __name__)
# Browsers read `//host` and `/\host` as another site, and drop tabs and line breaks first.
_OWN_PATH = re.compile(r"/(?![/\\])[!-~]*")


def start_session(person: Person, hours: int = 30 * 24) -> None:
    session.clear()
    # The cookie's own lifetime starts afresh whenever anything in it changes.
    session["ends_at"] = int(time.time()) + hours * 3_600
    session.permanent = True
    login_user(SignedIn(person))


@blueprint.route("/sign-in", methods=["GET", "POST"])
@public
def sign_in_page() -> ResponseReturnValue:
    if request.method == "GET":
        return render_template("accounts/sign_in.html", refusal=None)
    try:
        form = request.form
        start_session(sign_in(form.get("email", ""), form.get("password", ""), request.remote_addr or ""))
    except Refusal as refusal:
        return render_template("accounts/sign_in.html", refusal=refusal), refusal.status
    return go_on_to(request.args.get("next", ""))


def go_on_to(wanted: str) -> ResponseReturnValue:
    return redirect(wanted, 303) if _OWN_PATH.fullmatch(wanted) else see_other("home.start")


@blueprint.post("/sign-out")
def sign_out() -> ResponseReturnValue:
    person = current_person()
    assert person
    end_sessions(person)
    logout_user()
    return see_other(".sign_in_page")


@blueprint.route("/join/<token>", methods=["GET", "POST"])
@public
def join(token: str) -> ResponseReturnValue:
    invitation = find_invitation(token)
    if request.method == "GET":
        return render_template("accounts/join.html", invitation=invitation, refusal=None)
    is_first_account = invitation.invited_by is None
    if person := current_person():
        organization_id = accept_invitation(token, person)
        joined = next(project for project in projects_of(person) if project.organization_id == organization_id)
        return see_other("home.overview", project_id=joined.id)
    try:
        start_session(sign_up(token, **load_form(SignUpSchema)))
    except Refusal as refusal:
        # Found again, because someone else may have used it meanwhile.
        page = render_template("accounts/join.html", invitation=find_invitation(token), refusal=refusal)
        return page, refusal.status
    return see_other(".welcome" if is_first_account else "home.start")


@blueprint.get("/welcome")
def welcome() -> ResponseReturnValue:
    """Where there is a demo, the first person chooses between it and their own project."""
    person = current_person()
    assert person
    projects = projects_of(person)
    demo = next((project for project in projects if project.name == DEMO_PROJECT), None)
    own = next((project for project in projects if project is not demo), None)
    if not (demo and own):
        return see_other("home.start")
    return render_template("accounts/welcome.html", demo=demo, own=own)
