"""These walk the URL map over filled projects, and compare the database before and after."""

import re

import pytest

from evalbook.accounts.audit import KINDS
from tests.accounts.walk import Tenant, project_routes
from tests.conftest import DATABASE
from tests.support.api import EXACT
from tests.support.everything import rows_of
from tests.support.fake_endpoints import FakeEndpoint

API, PAGES = "/api/v1/", "/p/"
# Empty between jobs, or filled only by a peer's messages or by days of traffic.
LEFT_EMPTY = {"budgets", "call_shares", "leases", "proposal_updates", "rate_drops", "span_batches", "staged_batches"}
# A member may add to these or change them. Any other table, and so any new one, is the admins'.
OF_MEMBERS = {
    *("datasets", "dataset_versions", "examples", "example_outputs", "suites", "suite_versions", "labels"),
    *("evaluations", "cases", "outputs", "results", "reports", "leases", "staged_batches", "remembered_answers"),
    *("proposals", "audit_entries"),
}
# For admins only, and posted, but they change nothing, which is tested too.
ONLY_LOOK = re.compile(r"/(test|estimate)$|/columns/|/playground$")


@pytest.fixture(scope="module")
def far_end():
    server = FakeEndpoint(lambda _: {"output": "fine", "card_id": 1})
    yield server
    server.stop()


@pytest.fixture(scope="module")
def ours(server_on, far_end):
    return Tenant(server_on(DATABASE), "marmalade", far_end)


@pytest.fixture(scope="module")
def theirs(server_on, far_end):
    return Tenant(server_on(DATABASE), "quince", far_end)


def every_route(tenant):
    routes = project_routes(tenant.server, (API, PAGES))
    assert {route.is_api for route in routes} == {True, False}
    return routes


def changed_tables(before, after):
    return {name for name in before if before[name] != after[name]}


def test_the_filled_project_has_a_row_of_every_kind(ours):
    assert {name for name, rows in rows_of(ours.api).items() if not rows} <= LEFT_EMPTY


def test_reading_changes_nothing_and_every_id_finds_its_row(ours):
    before = rows_of(ours.api)
    answers = {route: ours.ask(route) for route in every_route(ours) if route.method == "GET"}
    for route in every_route(ours):
        if route.method == "POST" and ONLY_LOOK.search(route.rule):
            assert ours.ask(route).status_code in (200, 422), route

    # The cluster's key is that of the report.
    lost = {str(route): answer.status_code for route, answer in answers.items() if answer.status_code in (404, 500)}
    assert [route for route in lost if not route.endswith("/rule/<scope_id>/<key>")] == []
    assert [misfit for route, answer in answers.items() for misfit in ours.misfits(route, answer)] == []
    assert sum(ours.word in answer.text for answer in answers.values()) > 60
    assert not [route for route, answer in answers.items() if re.search("a.secret.(header|key|password)", answer.text)]
    assert changed_tables(before, rows_of(ours.api)) == set()


def test_a_viewer_changes_nothing(ours):
    before = rows_of(ours.api)
    for route in every_route(ours):
        status = ours.ask(route, role="viewer", site=ours.viewer).status_code
        assert status < 500 if route.method == "GET" else status == 403, route
    assert changed_tables(before, rows_of(ours.api)) == set()


def test_no_route_shows_or_changes_another_project_s_rows(ours, theirs):
    before, problems = rows_of(ours.api), []
    for route in every_route(theirs):
        for name in route.ids:
            names = {"target_id": ("binding_id", "model_id"), "scope_id": ("scope_id", "suite_id", "rule_id")}
            answer = theirs.ask(route, path_ids={one: ours.ids[one] for one in names.get(name, [name])})
            if answer.is_redirect and route.method == "GET":
                answer = theirs.site.get(answer.headers["Location"])
            if answer.status_code != 404 or ours.word in answer.text:
                problems.append(f"{route} answered {answer.status_code} for another project's {name}")
        answer = theirs.ask(route, other_ids=ours.ids)
        if answer.status_code >= 500 or ours.word in answer.text:
            problems.append(f"{route} answered {answer.status_code} with another project's ids in its input")

    assert problems == []
    assert changed_tables(before, rows_of(ours.api)) == set()
    assert ours.word not in str(rows_of(theirs.api))


def test_a_member_changes_nothing_that_is_the_admins(ours):
    member, gate = ours.site.as_role("member"), {"suite_id": ours.ids["gate_suite_id"]}
    before = rows_of(ours.api)
    for route in every_route(ours):
        if route.method != "GET":
            assert ours.ask(route, role="member", site=member).status_code < 500, route
            if "suite_id" in route.ids:
                ours.ask(route, role="member", site=member, path_ids=gate)
            if route.is_api and "/suites" in route.rule and route.method == "POST":
                asked = ours.ask(route, role="member", modes=["release_gate"], checks=[EXACT], name=ours.word)
                assert asked.status_code == 403, route
    after = rows_of(ours.api)

    assert {"evaluations", "suites"} <= changed_tables(before, after) <= OF_MEMBERS
    assert next(suite for suite in before["suites"] if suite["id"] == gate["suite_id"]) in after["suites"]
    assert all(proposal in after["proposals"] for proposal in before["proposals"])


@pytest.mark.parametrize("door", [API, PAGES])
def test_whatever_only_an_admin_may_change_is_in_the_audit_log(server, far_end, door):
    tenant, problems = Tenant(server, "damson", far_end), []
    member = tenant.site.as_role("member")
    writes = [route for route in project_routes(server, door) if route.method != "GET"]
    reserved = [route for route in writes if tenant.ask(route, role="member", site=member).status_code == 403]
    assert len(reserved) > 25
    special = {
        "POST settings/project/delete": {"confirmation": "Doomed"},
        "POST settings/project/name": {"name": "Doomed"},
    }
    discardable = tenant.api.post(
        "proposals", {"scope": "report"} | {name: tenant.ids[name] for name in ("scope_id", "key")}
    )

    def latest_entry():
        return re.findall(r'data-entry="(\d+)"', tenant.site.text(f"/p/{spare}/settings/audit"))[:1]

    spare = re.search(r"/p/(\d+)/", tenant.site.post("settings/project/new", {"new_project": "Spare"}).url)[1]
    for route in reserved:
        if ONLY_LOOK.search(route.rule) or route.rule.endswith("/new-organization"):
            continue
        before, removes = latest_entry(), route.method == "DELETE" or route.rule.endswith("/discard")
        path_ids = {"proposal_id": discardable["id"]} if removes else {}
        answer = tenant.ask(route, path_ids=path_ids, **special.get(str(route), {}))
        problems += tenant.misfits(route, answer)
        if not answer.ok:
            why = answer.text if route.is_api else re.findall("notice bad.*", answer.text)
            problems.append(f"{route} answered {answer.status_code}. Give Tenant a value for what it needs: {why}")
        elif latest_entry() == before:
            problems.append(f"{route} left no entry")

    assert problems == []
    entries = rows_of(tenant.api)["audit_entries"]
    assert {entry["kind"] for entry in entries} <= set(KINDS)
    assert not re.search(r"secret.(header|key|password)|eb[kr]_|whsec_|invite_|gAAAA|scrypt|http://", str(entries))
