"""Nothing crosses without a live link."""

import re
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest
import requests
from sqlalchemy import update

from evalbook.peers.models import PeerLink
from evalbook.platform.database import changed_rows, db, transaction
from examples.codebook.inbox import EVENTS_PATH
from tests.support.gates import GOOD, gate_suite, send_output, waiting_suite


def test_every_failure_to_prove_a_live_link_gets_the_same_401(codebook, link_codebook, api, stranger):
    link, theirs, revoked = codebook.link, link_codebook(stranger).link, link_codebook(api, "45")
    api.post(f"links/{revoked.link_id}/revoke")
    body, now = link.body({}), datetime.now(UTC)

    def send(content=body, headers=None, **changed):
        headers = (link.headers("suites", content) if headers is None else headers) | changed
        return requests.post(link.url("suites"), content, headers=headers)

    refused = {
        "no signature": send(headers={}),
        "an API key": send(headers={"Authorization": f"Bearer {api.key}"}),
        "another link's secret": replace(link, secret=theirs.secret).post("suites"),
        "a changed body": send(body + b" ", link.headers("suites", body)),
        "a garbled signature": send(**{"webhook-signature": "v1,é"}),
        "a garbled time": send(**{"webhook-timestamp": "nan"}),
        "an old time": send(headers=link.headers("suites", body, now - timedelta(minutes=6))),
        "a future time": send(headers=link.headers("suites", body, now + timedelta(minutes=6))),
        "signed for another route": send(headers=link.headers("report", body)),
        "signed for a longer name": send(headers=link.headers("suites2", body)),
        "a revoked link": revoked.link.post("suites"),
        "another organization's project": link.post("suites", project_id=stranger.project_id),
        "no such project": link.post("suites", project_id=2**70),
        "another organization": link.post("suites", organization_id=13),
        "another workspace": link.post("suites", origin={"app": "codebook", "workspace_id": "4\0"}),
        "another product": link.post("suites", origin={"app": "madebook", "workspace_id": "44"}),
        "no user": link.post("suites", sub=None),
        "not JSON": send(b"\xff{"),
        "not an object": send(b"[]"),
        "nested without end": send(b"[" * 100_000),
    }

    assert {name: response.status_code for name, response in refused.items()} == dict.fromkeys(refused, 401)
    assert len({response.text for response in refused.values()}) == 1
    assert send().json() == {"suites": []}


def test_a_signed_report_request_cannot_be_replayed_as_a_cancel(codebook, api):
    question, link = codebook.ask(waiting_suite(api), GOOD), codebook.link
    body = link.body({"evaluation_id": question.admitted["id"]})

    assert requests.post(link.url("cancel"), body, headers=link.headers("report", body)).status_code == 401

    send_output(api, question)
    assert codebook.decide(question).passed


def test_a_body_past_the_limit_is_refused(codebook):
    assert codebook.refusal("suites", padding="x" * 1_000_000)["status"] == 413


def test_a_link_sees_only_its_own_evaluations(codebook, link_codebook, api, stranger, suite):
    ours, sibling = codebook.ask(suite, GOOD), link_codebook(api, "45")
    unlinked = api.start({"id": suite}, mode="release_gate", subject=GOOD)
    api.report(unlinked)

    for route in ("report", "cancel"):
        for asker, evaluation in (
            (sibling, ours.admitted),
            (link_codebook(stranger, route), ours.admitted),
            (codebook, unlinked),
        ):
            assert asker.refusal(route, evaluation_id=evaluation["id"])["status"] == 404
    assert codebook.refusal("evaluations", **codebook.request(gate_suite(stranger), GOOD))["status"] == 404
    theirs = sibling.ask(suite, GOOD, idempotency_key=ours.request["idempotency_key"])
    assert theirs.admitted["id"] != ours.admitted["id"]
    # Neither supersedes the other.
    assert sibling.decide(theirs).passed
    assert codebook.decide(ours).passed


def test_a_callback_must_really_lie_under_the_links_base_url(codebook, link_codebook, api, suite):
    base, elsewhere = codebook.inbox.base_url, link_codebook(api, "45").inbox
    origin, host = base.removesuffix("/api"), f"127.0.0.1:{codebook.inbox.port}"
    outside = [
        elsewhere.base_url + EVENTS_PATH,
        f"{origin}/api-other/events",
        f"{origin}/events?/api/",
        f"{origin}//api/events",
        f"{origin}/API/events",
        f"https://{host}/api/events",
        f"http://{host}@127.0.0.1:{elsewhere.port}/api/events",
        f"http://user:password@{host}/api/events",
        f"http://127.0.0.1:{elsewhere.port}\\@{host}/api/events",
        f"http://127.0.0.1:{elsewhere.port}#@{host}/api/events",
        *(
            f"{base}/{up}/admin"
            for up in ("..", "%2e%2E", ".%2e", "%252e%252e", "..;", "x%2f..%2f..", "x%5c..", ".\t.")
        ),
        f"{base}/%c0%ae%c0%ae/admin",
        f"{base}/events\r\nX-Injected: 1",
        "/api/events",
    ]

    for url in outside:
        assert (
            "callback_url"
            in codebook.refusal("evaluations", **codebook.request(suite, GOOD, callback_url=url))["fields"]
        ), url

    assert api.list("evaluations") == []
    assert codebook.gate(suite, GOOD, callback_url=f"{base}{EVENTS_PATH}?run=9912%3A5").passed


def test_a_rotated_secret_overlaps_with_the_old_in_both_directions_and_then_replaces_it(codebook, api, server, suite):
    rotated = api.post(f"links/{codebook.link_id}/rotate")
    old, new = codebook.link, replace(codebook.link, secret=rotated["secret"])
    overlap = datetime.fromisoformat(rotated["old_secret_expires_at"]) - datetime.now(UTC)
    assert timedelta(hours=23) < overlap <= timedelta(hours=24)
    assert api.refusal(f"links/{codebook.link_id}/rotate")["code"] == "ROTATION_UNDER_WAY"

    assert codebook.gate(suite, GOOD).passed
    codebook.link, codebook.inbox.secret = new, new.secret
    assert codebook.gate(suite, GOOD).passed

    with server.app.app_context(), transaction():
        changed_rows(update(PeerLink).filter_by(id=codebook.link_id).values(old_secret_expires_at=datetime.now(UTC)))
    assert [link.post("suites").status_code for link in (old, new)] == [401, 200]
    api.post(f"links/{codebook.link_id}/rotate", {"overlap_hours": 0})
    assert new.post("suites").status_code == 401


def test_a_secret_is_shown_once_and_stored_encrypted(codebook, api, site, server):
    secret = codebook.link.secret.removeprefix("whsec_")
    with server.app.app_context():
        stored = db.session.get(PeerLink, codebook.link_id).secret_encrypted

    assert [link["id"] for link in api.list("links")] == [codebook.link_id]
    for text in (stored, api.request("GET", "links").text, site.text("settings/links"), server.log()):
        assert secret not in text


def test_only_the_projects_admins_hold_links(codebook, api, stranger):
    member = api.as_role("member")
    for path in (f"links/{codebook.link_id}/rotate", f"links/{codebook.link_id}/revoke"):
        assert (member.refusal(path)["status"], stranger.refusal(path)["status"]) == (403, 404)
    assert [member.refusal(path, method="GET")["status"] for path in ("links", "deliveries")] == [403, 403]


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("workspace_id", 44),
        ("organization_id", 2**53),
        ("base_url", "{}?x=1"),
        ("base_url", "{}/.."),
        ("base_url", "api"),
    ],
)
def test_a_link_that_could_not_work_is_refused(codebook, api, field, value):
    base = codebook.inbox.base_url
    good = {"workspace_id": "45", "organization_id": 12, "base_url": base}
    assert list(
        api.refusal("links", good | {field: value.format(base) if field == "base_url" else value})["fields"]
    ) == [field]


def test_an_admin_links_rotates_and_revokes_in_settings(codebook, site):
    form = {"app": "codebook", "organization_id": "12", "workspace_id": "44", "base_url": codebook.inbox.base_url + "/"}
    refused = site.post("settings/links", form)
    assert (refused.status_code, "already linked" in refused.text, 'value="44"' in refused.text) == (422, True, True)

    def shown(page):
        return replace(codebook.link, workspace_id="45", secret=re.search(r"whsec_[^<]+", page.text)[0])

    created = site.post("settings/links", form | {"workspace_id": "45"})
    path = re.search(r"settings/links/\d+", created.text)[0]
    assert shown(created).post("suites").ok
    replaced = site.post(f"{path}/rotate", {"overlap_hours": "0"})
    assert [shown(page).post("suites").status_code for page in (created, replaced)] == [401, 200]
    assert "Revoked" in site.post(f"{path}/revoke").text
    assert shown(replaced).post("suites").status_code == 401
    assert site.post(f"{path}/rotate").status_code == 409
