import re
import subprocess

import pytest
import requests

from tests.support.site import PASSWORD, Site
from tests.support.visitor import Visitor, invitation, is_signed_in, person_path


def test_settings_opens_on_the_project_with_the_signing_key(site, api):
    page = site.get("settings")
    assert page.url == site.url("settings/project")
    assert api.request("GET", "signing-key").text.strip() in page.text


def test_projects_and_organizations_are_made_and_renamed(site):
    colleague = site.as_role("viewer")
    site.post("settings/project/name", {"name": "<b>Search</b>"})
    site.post("settings/project/organization", {"organization": "Outfitters"})
    assert "&lt;b&gt;Search&lt;/b&gt; (id" in colleague.text("settings/project")
    assert "Everyone in Outfitters" in colleague.text("settings/project")

    project = site.post("settings/project/new", {"new_project": "Second"}).url
    elsewhere = site.post("settings/project/new-organization", {"new_organization": "Apart"}).url
    assert len({project, elsewhere, site.url("")}) == 3
    assert colleague.session.get(project).status_code == 200
    assert colleague.session.get(elsewhere).status_code == 404


@pytest.mark.parametrize(("name", "problem"), [("Support bot", "Another project"), ("a\0", "control"), (" ", "1 to")])
def test_a_refused_name_marks_its_own_field(site, name, problem):
    refused = site.post("settings/project/new", {"new_project": name})
    assert refused.status_code == 422
    assert re.findall(rf'id="about-(\w+)" class="problem">[^<]*{problem}', refused.text) == ["new_project"]


def test_a_member_may_change_no_settings(site):
    member, viewer = site.as_role("member"), site.as_role("viewer")
    invitation(site)
    invited = re.search(r"settings/people/invitations/\d+/withdraw", site.text("settings/people"))[0]
    person = person_path(site, viewer)
    paths = ["settings/keys", "settings/keys/1/revoke", "settings/people/invitations", invited]
    paths += [f"{person}/role", f"{person}/remove"]
    paths += [f"settings/project/{form}" for form in ("name", "new", "organization", "new-organization")]
    for path in paths:
        assert member.post(path, {"name": "Mine", "role": "admin"}).status_code == 403, path
    assert member.get("settings/keys").status_code == 403
    for tab in ("project", "people"):
        assert f'action="/p/{site.actor.project_id}/settings' not in member.text(f"settings/{tab}")


def test_a_new_role_and_a_removal_hold_at_once(site):
    other = site.as_role("viewer")
    person = person_path(site, other)
    site.post(f"{person}/role", {"role": "admin"})
    assert other.get("settings/keys").status_code == 200
    site.post(f"{person}/remove")
    assert other.get("settings/people").status_code == 404


def test_the_last_admin_stays(site):
    other = site.as_role("admin")
    me = person_path(other, site)
    site.post(f"{person_path(site, other)}/remove")
    link = invitation(site)
    assert site.post(f"{me}/role", {"role": "member"}).status_code == 409
    assert site.post(f"{me}/remove").status_code == 409
    assert site.get(link).status_code == 200


def test_an_admin_cannot_reach_into_another_organization(site, stranger):
    outsider, viewer, link = Site(site.server, stranger.actor), site.as_role("viewer"), invitation(site)
    site.post("settings/keys", {"name": "CI", "role": "member"})
    pages = site.text("settings/people") + site.text("settings/keys")
    paths = [*re.findall(r"settings/[\w/]+/(?:withdraw|revoke)", pages), f"{person_path(site, viewer)}/remove"]
    assert [outsider.post(path).status_code for path in paths] == [404] * 3
    assert site.get(link).status_code == 200


def test_an_invitation_is_shown_once_and_can_be_withdrawn(site):
    link, page = invitation(site), site.text("settings/people")
    assert link not in page
    site.post(re.search(r"settings/people/invitations/\d+/withdraw", page)[0])
    assert site.get(link).status_code == 404


@pytest.mark.parametrize("action", ["remove", "role"])
def test_a_former_admin_s_invitations_stop_working_whatever_their_name_was(site, action):
    leaver, project = site.as_role("admin"), {"project": site.actor.project_id}
    before = invitation(leaver, "admin")
    leaver.post("/account/name", project | {"name": "Leaver"})
    after, unrelated = invitation(leaver, "admin"), invitation(site)
    site.post(f"{person_path(site, leaver)}/{action}", {"role": "member"})
    assert [site.get(link).status_code for link in (before, after, unrelated)] == [404, 404, 200]


def test_a_key_is_shown_once_has_its_role_and_can_be_revoked(site):
    key = re.search(r"ebk_[\w-]+", site.post("settings/keys", {"name": "CI", "role": "viewer"}).text)[0]
    url, headers = site.url("/api/v1/suites"), {"Authorization": f"Bearer {key}"}
    assert requests.get(url, headers=headers).status_code == 200
    assert requests.post(url, headers=headers).status_code == 403

    page = site.text("settings/keys")
    assert key not in page
    site.post(re.search(r"settings/keys/\d+/revoke", page)[0])
    assert requests.get(url, headers=headers).status_code == 401


def test_no_key_link_or_password_is_stored(server_on):
    server = server_on("sqlite")
    site = Site(server, server.new_project())
    key = re.search(r"ebk_[\w-]+", site.post("settings/keys", {"name": "Findable", "role": "admin"}).text)[0]
    token = invitation(site).removeprefix("/join/")
    # In another process: closing a handle on the database here would drop this process's locks on it.
    stored = subprocess.check_output(["cat", *server.data_dir.glob("evalbook.db*"), server.log_path])
    assert b"Findable" in stored
    assert [secret for secret in (key, token, PASSWORD) if secret.encode() in stored] == []


def test_a_viewer_changes_their_own_name_and_password(site):
    viewer, elsewhere = site.as_role("viewer"), Visitor(site.server)
    elsewhere.sign_in(viewer.email)
    project = {"project": site.actor.project_id}
    viewer.post("/account/name", project | {"name": "Renamed"})
    assert "Renamed" in site.text("settings/people")

    form = project | {"new_password": "another long password"}
    assert "This is not your password." in viewer.post("/account/password", form | {"current_password": "no"}).text
    assert is_signed_in(elsewhere)
    assert "was changed" in viewer.post("/account/password", form | {"current_password": PASSWORD}).text
    assert not is_signed_in(elsewhere)
    assert elsewhere.sign_in(viewer.email).status_code == 401
    assert elsewhere.sign_in(viewer.email, form["new_password"]).status_code == 200
