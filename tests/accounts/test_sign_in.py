from concurrent.futures import ThreadPoolExecutor
from uuid import uuid4

import pytest
import requests

from evalbook.accounts.invitations import _create
from evalbook.platform.database import transaction
from tests.support.site import PASSWORD, Site
from tests.support.visitor import Visitor, invitation, is_signed_in, link_in


def new_email():
    return f"{uuid4().hex}@example.com"


def test_only_the_latest_first_link_works_and_only_once(start_server):
    server = start_server("--workers", "1")
    earlier = link_in(server.log())
    server.stop()
    server.start()
    link, first = link_in(server.log()), Visitor(server)
    with server.app.app_context(), transaction():
        of_a_twin_process = f"/join/{_create(1, 'admin', None)}"

    assert Visitor(server).join(earlier, new_email()).status_code == 404
    assert first.join(link, new_email()).url == f"{server.url}/p/1/"
    assert "Create key" in first.text("/p/1/settings/keys")
    assert Visitor(server).join(link, new_email()).status_code == 404
    assert Visitor(server).get(of_a_twin_process).status_code == 404

    server.stop()
    server.start()
    assert "/join/" not in server.log()
    assert is_signed_in(first)


def test_one_invitation_admits_one_of_several_who_try_together(api_on_both):
    server = api_on_both.server
    link = invitation(Site(server, api_on_both.actor))
    with ThreadPoolExecutor(4) as pool:
        answers = pool.map(lambda _: Visitor(server).join(link, new_email()).status_code, range(4))
    assert sorted(answers) == [200, 404, 404, 404]


def test_a_refused_sign_up_keeps_the_link_and_what_was_typed(site):
    link, visitor, email = invitation(site, "viewer"), Visitor(site.server), new_email()

    short = visitor.join(link, email, password="short")
    assert (short.status_code, "at least 10 characters" in short.text, email in short.text) == (422, True, True)
    assert "This address has an account" in visitor.join(link, site.email.upper()).text
    assert visitor.join(link, email).url == site.url("")
    assert visitor.get(site.url("settings/keys").removeprefix(site.server.url)).status_code == 403


def test_someone_with_an_account_joins_a_second_organization(site, stranger):
    other = Site(site.server, stranger.actor)
    assert other.post(invitation(site)).url == site.url("")
    assert other.email in site.text("settings/people")


def test_an_unknown_address_is_answered_like_a_wrong_password(site):
    visitor = Visitor(site.server)
    for email, password in [(site.email, "wrong"), (new_email(), PASSWORD), ("a\0b", "\0")]:
        refused = visitor.sign_in(email, password)
        assert refused.status_code == 401
        assert "The e-mail address or the password is wrong." in refused.text
    assert not is_signed_in(visitor)
    assert visitor.sign_in(f" {site.email.upper()} ").url == site.url("")


def test_five_wrong_passwords_lock_out_even_the_right_one(site):
    visitor = Visitor(site.server)
    assert [visitor.sign_in(site.email, "wrong").status_code for _ in range(6)] == [401] * 5 + [429]
    assert visitor.sign_in(site.email).status_code == 429
    assert visitor.sign_in(site.as_role("viewer").email).status_code == 200


def test_next_leads_back_to_the_page_but_never_to_another_site(site):
    visitor = Visitor(site.server)

    def destination(wanted):
        return visitor.sign_in(site.email, params={"next": wanted}, allow_redirects=False).headers["Location"]

    assert destination("/p/1/settings/people?x=1") == "/p/1/settings/people?x=1"
    for elsewhere in ["https://example.com", "//example.com", "/\\example.com", "/\t/example.com", "javascript:1"]:
        assert destination(elsewhere) == "/"


def test_a_form_needs_its_own_session_s_csrf_token(site):
    for token in ["", "made up", Visitor(site.server).token]:
        assert site.post("settings/project/name", {"name": "Changed", "csrf_token": token}).status_code == 400
    assert "Changed" not in site.text("settings/project")
    form = {"email": site.email, "password": PASSWORD}
    assert requests.post(site.url("/sign-in"), form).status_code == 400


def test_signing_out_ends_a_copy_of_the_session_too(site):
    copy = Visitor(site.server)
    copy.session.cookies.update(site.session.cookies)
    assert is_signed_in(copy)
    site.post("/sign-out")
    assert not is_signed_in(site)
    assert not is_signed_in(copy)


@pytest.mark.parametrize("attribute", ["HttpOnly", "SameSite=Lax"])
def test_the_session_cookie_is_kept_from_scripts_and_other_sites(server, attribute):
    assert attribute in requests.get(f"{server.url}/sign-in").headers["Set-Cookie"]


def test_the_operator_can_reset_a_lost_password(site, evalbook):
    folder = {"EVALBOOK_DATA_DIR": site.server.data_dir, "EVALBOOK_DATABASE_URL": site.server.database_url}
    password = evalbook("admin", "reset-password", "--email", site.email, **folder).stdout.strip()
    assert not is_signed_in(site)
    assert Visitor(site.server).sign_in(site.email).status_code == 401
    assert Visitor(site.server).sign_in(site.email, password).status_code == 200
