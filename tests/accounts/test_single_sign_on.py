"""Against oidc-provider-mock, an OpenID provider that is not ours, on loopback."""

import html
import re
import time
from urllib.parse import parse_qs, urlsplit
from uuid import uuid4

import pytest
import requests
from authlib.oauth2.rfc7636 import create_s256_code_challenge

from evalbook.accounts.access import operator_as_actor
from evalbook.accounts.projects import ensure_project
from evalbook.application import create_app
from tests.support.oidc import running_provider
from tests.support.server import Server
from tests.support.site import PASSWORD, Site
from tests.support.visitor import Visitor, invitation, is_signed_in, link_in, person_path


@pytest.fixture(scope="module")
def issuer():
    with running_provider() as url:
        yield url


def settings_for(issuer):
    client = {"EVALBOOK_OIDC_CLIENT_ID": "evalbook", "EVALBOOK_OIDC_CLIENT_SECRET": "the client's secret"}
    own = {"EVALBOOK_OIDC_DOMAINS": "Staff.example", "EVALBOOK_OIDC_NAME": "Acme ID"}
    return {"EVALBOOK_OIDC_ISSUER": issuer} | client | own


@pytest.fixture(scope="module")
def admin(issuer, tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("sso"), "--workers", "1", **settings_for(issuer))
    try:
        with server.app.app_context():
            actor = operator_as_actor(ensure_project("Default"), "Test set-up")
        yield Site(server, actor)
    finally:
        server.stop()


def account(issuer, domain="staff.example", **claims):
    """A new account at the provider. Its subject is also its address's first part."""
    subject = uuid4().hex
    given = {"email": f"{subject}@{domain}", "email_verified": True, "name": "Ada"} | claims
    requests.put(f"{issuer}/users/{subject}", json=given).raise_for_status()
    return subject


def provider_url(page):
    return html.unescape(re.search(r'id="provider" href="([^"]+)"', page.text)[1])


def way_back(url, subject):
    return requests.post(url, {"sub": subject}, allow_redirects=False).headers["Location"]


def arrive(site, subject, link=None, **form):
    """A new browser that has been to the provider, and the page that it came back to."""
    visitor = Visitor(site.server, site.actor)
    leaving = visitor.post("/sign-in/sso", form | ({"invitation": link.removeprefix("/join/")} if link else {}))
    return visitor, visitor.session.get(way_back(provider_url(leaving), subject))


def link_account(site, subject):
    leaving = site.post("/account/sso/link", {"project": site.actor.project_id})
    return site.session.get(way_back(provider_url(leaving), subject))


def test_in_a_browser_an_invitation_leads_through_the_provider_and_back(admin, issuer, anonymous_page):
    page, subject = anonymous_page, account(issuer, "elsewhere.example")
    # The provider's page asks another host for its styles.
    page.route(lambda url: urlsplit(url).hostname != "127.0.0.1", lambda route: route.fulfill(content_type="text/css"))
    page.goto(admin.url(invitation(admin, "admin")))
    page.get_by_role("button", name="Join with Acme ID").click()
    page.get_by_placeholder("sub").fill(subject)
    page.get_by_role("button", name="Authorize").click()
    page.wait_for_url(admin.url(""))
    page.goto(admin.url("settings/audit"))
    assert f"Member joined {subject}@elsewhere.example role: admin" in " ".join(page.inner_text("table").split())


@pytest.mark.parametrize(
    "claims",
    [
        {"domain": "elsewhere.example"},
        {"domain": "sub.staff.example"},
        {"domain": "notstaff.example"},
        {"email_verified": False},
        {"email_verified": "false"},
        {"email": "no address"},
    ],
)
def test_an_account_at_the_provider_is_not_enough(admin, issuer, claims):
    visitor, page = arrive(admin, account(issuer, **claims))
    assert (page.status_code, "invitation link" in page.text, is_signed_in(visitor)) == (403, True, False)


def test_a_listed_domain_gives_a_viewer_who_stays_out_once_removed(admin, issuer):
    subject = account(issuer)
    visitor, page = arrive(admin, subject, next="/p/1/settings/people")
    assert (page.url, visitor.get("settings/keys").status_code) == (admin.url("settings/people"), 403)
    visitor.email = f"{subject}@staff.example"

    admin.post(f"{person_path(admin, visitor)}/remove")

    assert visitor.get("").status_code == 404
    assert arrive(admin, subject)[0].get("").status_code == 404


@pytest.mark.parametrize("verified", [True, False])
def test_an_address_never_opens_an_existing_account(admin, issuer, verified):
    subject, link = account(issuer, email=admin.email, email_verified=verified), invitation(admin)
    for way in (None, link):
        visitor, page = arrive(admin, subject, way)
        assert (page.status_code, is_signed_in(visitor)) == (409 if way else 403, False)
    assert admin.get(link).status_code == 200
    assert "EMAIL_TAKEN" in admin.text("settings/audit", kind="sign_in")


def test_a_linked_account_goes_by_its_subject_until_it_is_unlinked(admin, issuer):
    member, subject = admin.as_role("member"), account(issuer, "elsewhere.example")
    assert "You can now sign in with Acme ID" in link_account(member, subject).text
    assert link_account(admin, subject).status_code == 409
    requests.put(f"{issuer}/users/{subject}", json={"email": admin.email, "email_verified": True})

    assert f"signed in as {member.email}" in arrive(admin, subject)[0].text("settings/account")
    member.post("/account/sso/unlink", {"project": admin.actor.project_id})
    assert arrive(admin, subject)[1].status_code == 403


def test_the_way_back_works_once_in_the_browser_that_left_and_with_its_nonce(admin, issuer):
    subject, visitor, other = account(issuer), Visitor(admin.server), Visitor(admin.server)
    url = provider_url(visitor.post("/sign-in/sso"))
    asked = parse_qs(urlsplit(url).query)
    assert (asked["code_challenge_method"], len(asked["code_challenge"][0])) == (["S256"], 43)
    other.post("/sign-in/sso")
    assert other.session.get(way_back(url, subject)).status_code == 400
    assert visitor.session.get(way_back(url.replace(asked["nonce"][0], "another"), subject)).status_code == 502
    assert visitor.session.get(way_back(url, subject)).status_code == 400
    visitor.post("/sign-in/sso")
    assert visitor.get("/sign-in/sso/callback?error=access_denied").status_code == 401
    assert not is_signed_in(visitor)
    assert not is_signed_in(other)


def test_the_code_is_redeemed_with_the_verifier_of_its_challenge(admin, issuer, monkeypatch):
    """This provider takes a challenge and never checks it, so the request itself is looked at."""
    for name, value in settings_for(issuer).items():
        monkeypatch.setenv(name, value)
    client, sent, send = create_app(admin.server.app.config["SETTINGS"]).test_client(), [], requests.Session.send
    token = re.search(r'name="csrf_token" value="([^"]+)"', client.get("/sign-in").text)[1]
    url = provider_url(client.post("/sign-in/sso", data={"csrf_token": token}))
    back = way_back(url, account(issuer))
    monkeypatch.setattr(requests.Session, "send", lambda *both, **more: sent.append(both[1]) or send(*both, **more))

    assert client.get(back).status_code == 303

    (redemption,) = [parse_qs(request.body) for request in sent if request.method == "POST"]
    challenge = create_s256_code_challenge(redemption["code_verifier"][0])
    assert parse_qs(urlsplit(url).query)["code_challenge"] == [challenge]


def test_the_provider_is_asked_again_after_twelve_hours(admin, issuer):
    visitor, _ = arrive(admin, account(issuer))
    cookies = admin.server.app.session_interface.get_signing_serializer(admin.server.app)
    (cookie,) = [one for one in visitor.session.cookies if one.name == "evalbook_session"]
    held = cookies.loads(cookie.value)
    assert held["ends_at"] - time.time() == pytest.approx(12 * 3_600, abs=600)
    cookie.value = cookies.dumps(held | {"ends_at": time.time() - 1})
    assert not is_signed_in(visitor)


def test_with_passwords_off_the_first_admin_comes_by_the_provider(issuer, start_server):
    server = start_server("--workers", "1", EVALBOOK_PASSWORD_SIGN_IN="off", **settings_for(issuer))
    visitor, link = Visitor(server), link_in(server.log())
    assert 'type="password"' not in visitor.text("/sign-in") + visitor.text(link)
    assert visitor.join(link, "ada@example.com").status_code == 403
    assert visitor.sign_in("ada@example.com", PASSWORD).status_code == 403
    # A viewer who came first would leave the installation without an admin for good.
    assert arrive(visitor, account(issuer))[1].status_code == 403
    first, _ = arrive(visitor, account(issuer), link)
    assert "Create key" in first.text("/p/1/settings/keys")


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"EVALBOOK_PASSWORD_SIGN_IN": "off"}, "EVALBOOK_OIDC_ISSUER must be set"),
        (settings_for("http://sso.invalid"), "an https:// URL"),
    ],
)
def test_unsafe_settings_stop_the_start(evalbook, settings, named):
    refused = evalbook("serve", "--port", "0", **settings)
    assert (refused.returncode, named in refused.stderr) == (2, True), refused.stderr
