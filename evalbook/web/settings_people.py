"""The People tab: roles and invitation links."""

from flask import flash, render_template, url_for
from flask.typing import ResponseReturnValue

from evalbook.accounts import invitations
from evalbook.accounts.members import change_role, members_of
from evalbook.accounts.schemas import RoleSchema
from evalbook.web.forms import load_form
from evalbook.web.shell import Link, current_actor, current_person, project_blueprint, see_other

blueprint = project_blueprint("settings_people")
NAVIGATION = [Link("settings", 10, "People", "settings_people.people")]


@blueprint.get("/settings/people")
def people(new_link: str | None = None) -> ResponseReturnValue:
    actor = current_actor()
    return render_template(
        "settings/people.html",
        members=members_of(actor),
        invitations=invitations.open_invitations(actor) if actor.may("admin") else [],
        invitation_days=invitations.INVITATION_DAYS,
        new_link=new_link,
    )


@blueprint.post("/settings/people/<id:person_id>/role")
def set_role(person_id: int) -> ResponseReturnValue:
    change_role(current_actor(), person_id, **load_form(RoleSchema))
    flash("The role was changed.")
    return see_other(".people")


@blueprint.post("/settings/people/<id:person_id>/remove")
def remove(person_id: int) -> ResponseReturnValue:
    change_role(current_actor(), person_id, None)
    if (person := current_person()) and person.id == person_id:
        return see_other("home.start")
    flash("The person was removed. API keys that they know still work until you revoke them.")
    return see_other(".people")


@blueprint.post("/settings/people/invitations")
def invite() -> ResponseReturnValue:
    token = invitations.invite(current_actor(), **load_form(RoleSchema))
    # No redirect: the link would have to wait in a cookie.
    return people(url_for("sign_in.join", token=token, _external=True))


@blueprint.post("/settings/people/invitations/<id:invitation_id>/withdraw")
def withdraw(invitation_id: int) -> ResponseReturnValue:
    invitations.withdraw_invitation(current_actor(), invitation_id)
    flash("The invitation was withdrawn.")
    return see_other(".people")
