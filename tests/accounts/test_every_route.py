"""These walk the URL map, so a new route is covered as soon as it exists."""

import re

import requests
from openapi_spec_validator import validate

from tests.accounts.machines import new_link
from tests.accounts.walk import PART, PEER, routes
from tests.support.site import Site

# Adding to this list opens a route to the world.
PUBLIC = {
    "GET /api/v1/openapi.json",
    "GET /api/v1/signing-key",
    "GET /evalbook.css",
    "GET /healthz",
    "GET /join/<token>",
    "POST /join/<token>",
    "GET /sign-in",
    "POST /sign-in",
    "POST /sign-in/sso",
    "GET /sign-in/sso/callback",
    "GET /static/<filename>",
}
# Adding to this list takes a route out of the walks over projects and roles, so it must hold no project's data.
OF_A_PERSON = {
    "GET /",
    "GET /welcome",
    "POST /sign-out",
    "POST /account/name",
    "POST /account/password",
    "POST /account/sso/link",
    "POST /account/sso/unlink",
}


def url_of(route, site):
    project_id = str(site.actor.project_id)
    return site.server.url + PART.sub(lambda part: project_id if part[2] == "project_id" else "1", route.rule)


def is_turned_away(response):
    return response.status_code == 401 or response.headers.get("Location", "").startswith("/sign-in")


class Credentials:
    """One of each kind, all with the most rights in one project."""

    def __init__(self, site, api):
        self.site, self.cookies = site, site.session.cookies.copy()
        self.link_id, self.link = new_link(api)
        self.runner = api.post("runners", {"name": "Builder"})
        self.bearers = {"key": api.key, "token": self.runner["token"]}

    def open(self, route, *kinds):
        """Whether these, sent together, get past the route's door."""
        body, headers = self.link.body({}), {"X-CSRFToken": self.site.token}
        if "signature" in kinds:
            headers |= self.link.headers(route.rule.removeprefix(PEER), body)
        for kind in self.bearers.keys() & kinds:
            headers["Authorization"] = f"Bearer {self.bearers[kind]}"
        sent = {"data": body, "headers": headers, "cookies": self.cookies if "session" in kinds else None}
        response = requests.request(route.method, url_of(route, self.site), allow_redirects=False, **sent)
        return not is_turned_away(response) and "A runner needs a runner's token" not in response.text


def test_only_the_public_routes_answer_without_credentials(site):
    asked = {
        str(route): requests.request(route.method, url_of(route, site), allow_redirects=False)
        for route in routes(site.server)
    }
    assert {route for route, response in asked.items() if not is_turned_away(response)} == PUBLIC


def test_no_route_lies_outside_the_walks(server):
    walked = {str(route) for route in routes(server, "/p/<id:project_id>/")}
    pages = {str(route) for route in routes(server) if route.credential == "session"}
    assert pages - walked - PUBLIC == OF_A_PERSON
    keyless = [route for route in routes(server) if route.is_api and not route.declared.role]
    assert {str(route) for route in keyless if route.credential != "token"} <= PUBLIC


def test_a_credential_opens_only_its_own_routes_and_none_once_revoked(site, api):
    admin, closed = api.as_role("admin"), [route for route in routes(site.server) if str(route) not in PUBLIC]
    held = Credentials(site.as_role("admin"), admin)
    for route in closed:
        for bearer in {"key", "token"} - {route.credential}:
            assert not held.open(route, bearer, *{"session", "signature"} - {route.credential}), (route, bearer)
    for kind in ("session", "key", "token", "signature"):
        assert held.open(next(route for route in closed if route.credential == kind), kind)

    api.post(f"links/{held.link_id}/revoke")
    assert api.request("DELETE", f"runners/{held.runner['id']}").ok
    newest_key = max(map(int, re.findall(r"keys/(\d+)/revoke", site.text("settings/keys"))))
    assert site.post(f"settings/keys/{newest_key}/revoke").ok
    assert held.site.post("/sign-out").ok
    assert [str(route) for route in closed if held.open(route, route.credential)] == []


def test_every_page_of_another_project_is_not_found(site, stranger):
    outsider = Site(site.server, stranger.actor)
    form = {"csrf_token": outsider.token, "project": site.actor.project_id}
    for route in routes(site.server, ("/p/", "/account/")):
        assert outsider.session.request(route.method, url_of(route, site), data=form).status_code == 404, route


def test_every_form_needs_the_csrf_token(site):
    for route in routes(site.server):
        if route.method != "GET" and route.credential == "session":
            response = site.session.request(route.method, url_of(route, site))
            assert (response.status_code, "This form is out of date" in response.text) == (400, True), route


def test_every_answer_has_the_security_headers_and_an_empty_project_breaks_no_page(site):
    urls = [url_of(route, site) for route in routes(site.server) if route.method == "GET"]
    for url in [*urls, site.url("/no-such-page")]:
        response = site.session.get(url)
        policy = response.headers["Content-Security-Policy"]
        assert response.status_code < 500, url
        assert {"default-src 'self'", "frame-ancestors 'none'"} <= set(policy.split("; ")), url
        assert "unsafe" not in policy, url
        assert response.headers["X-Content-Type-Options"] == "nosniff", url
        assert response.headers["Referrer-Policy"] == "same-origin", url
        assert "/p/" not in url or response.headers["Cache-Control"] == "no-store", url


def test_the_openapi_document_is_valid_and_lists_every_route(api):
    document = api.get("openapi.json")
    validate(document)
    described = {(method.upper(), f"/api/v1{path}") for path, item in document["paths"].items() for method in item}
    assert described == {(method, PART.sub(r"{\2}", rule)) for method, rule in routes(api.server, "/api/")}
