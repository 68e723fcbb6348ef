"""These walk the URL map, so a new route is covered as soon as it exists."""

import re

import requests
from openapi_spec_validator import validate

from tests.support.site import Site

# Adding to this list opens a route to the world.
PUBLIC = {
    "/api/v1/openapi.json",
    "/api/v1/signing-key",
    "/evalbook.css",
    "/healthz",
    "/join/<token>",
    "/sign-in",
    "/sign-in/sso",
    "/sign-in/sso/callback",
    "/static/<path:filename>",
}
_PART = re.compile(r"<(?:([^:>]+):)?(\w+)>")


def routes(server, project_id, under="/"):
    """The method, rule and a matching URL of each route."""

    def fill(part):
        converter, name = part.groups()
        if converter and converter.startswith("any("):
            return re.search(r"\([\"']?([\w.-]+)", converter)[1]
        return str(project_id) if name == "project_id" else "1"

    found = [
        (method, rule.rule, server.url + _PART.sub(fill, rule.rule))
        for rule in server.app.url_map.iter_rules()
        for method in sorted(rule.methods - {"HEAD", "OPTIONS"})
        if rule.rule.startswith(under)
    ]
    assert found
    return found


def test_only_the_public_routes_answer_without_sign_in_or_a_key(server, actor):
    answering = set()
    for method, rule, url in routes(server, actor.project_id):
        response = requests.request(method, url, allow_redirects=False)
        if response.status_code != 401 and not response.headers.get("Location", "").startswith("/sign-in"):
            answering.add(rule)
    assert answering == PUBLIC


def test_a_session_is_no_key_and_a_key_is_no_session(site, api):
    for method, rule, url in routes(site.server, api.project_id, "/api/"):
        assert rule in PUBLIC or site.session.request(method, url).status_code == 401, rule
    page = requests.get(site.url(""), headers={"Authorization": f"Bearer {api.key}"})
    assert "/sign-in" in page.url


def test_every_page_of_another_project_is_not_found(site, stranger):
    outsider = Site(site.server, stranger.actor)
    for method, rule, url in routes(site.server, site.actor.project_id, "/p/"):
        response = outsider.session.request(method, url, headers={"X-CSRFToken": outsider.token})
        assert response.status_code == 404, rule


def test_a_viewer_writes_nothing(site, api):
    viewer, key = site.as_role("viewer"), api.as_role("viewer").key
    headers = {"X-CSRFToken": viewer.token, "Authorization": f"Bearer {key}"}
    for under in ("/p/", "/api/"):
        for method, rule, url in routes(site.server, api.project_id, under):
            assert method == "GET" or viewer.session.request(method, url, headers=headers).status_code == 403, rule


def test_every_form_needs_the_csrf_token(site):
    for method, rule, url in routes(site.server, site.actor.project_id):
        if method != "GET" and not rule.startswith(("/api/", "/project/api/", "/v1/")):
            response = site.session.request(method, url)
            assert (response.status_code, "This form is out of date" in response.text) == (400, True), rule


def test_every_answer_has_the_security_headers_and_an_empty_project_breaks_no_page(site):
    urls = [url for method, _, url in routes(site.server, site.actor.project_id) if method == "GET"]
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
    served = {(method, _PART.sub(r"{\2}", rule)) for method, rule, _ in routes(api.server, 1, "/api/v1/")}
    assert described == served
