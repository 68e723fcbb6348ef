"""These walk the URL map over filled projects, and compare the database before and after."""

import re
from dataclasses import replace

import pytest
import requests

from evalbook.accounts.audit import KINDS
from tests.accounts.machines import ScriptedRunner, link_of, peer_calls, peer_message
from tests.accounts.walk import OTLP, Tenant, project_routes, routes
from tests.support.api import EXACT, Api
from tests.support.everything import rows_of
from tests.support.fake_endpoints import FakeEndpoint
from tests.support.server import DATABASE
from tests.support.spans import export_request, root

API, PAGES = "/api/v1/", "/p/"
# Empty between jobs, or filled only by a peer's messages, days of traffic or thousands of cases.
LEFT_EMPTY = {
    *("budgets", "call_shares", "leases", "staged_batches"),
    *("proposal_updates", "span_batches", "rate_drops", "report_counts"),
}
# A member may add to these or change them. Any other table, and so any new one, is the admins'.
OF_MEMBERS = {
    *("datasets", "dataset_versions", "examples", "example_outputs", "suites", "suite_versions", "labels"),
    *("evaluations", "cases", "outputs", "results", "reports", "leases", "staged_batches", "remembered_answers"),
    *("proposals", "audit_entries"),
}
# Taking one off this list shows it to everyone in the organization.
ADMINS_READ = {
    *(f"GET {API}{name}" for name in ("audit-log", "deliveries", "links", "runners")),
    *(f"GET settings/{name}" for name in ("audit", "endpoints", "health", "keys", "links", "models", "runners")),
    *(f"GET settings/{name}/<target_id>" for name in ("endpoints", "models")),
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


def every_route(tenant):
    found = project_routes(tenant.server, (API, PAGES))
    assert {route.is_api for route in found} == {True, False}
    return found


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


def send_spans(tenant, role, trace_id):
    """The statuses from every OTLP route."""
    headers, body = {"Authorization": f"Bearer {tenant.keys[role]}"}, export_request([root(trace_id, "Overwritten")])
    return {
        requests.request(route.method, tenant.server.url + route.rule, json=body, headers=headers).status_code
        for route in routes(tenant.server, OTLP)
    }


def test_a_viewer_changes_nothing_and_reads_nothing_that_is_the_admins(ours):
    before = rows_of(ours.api)
    statuses = {route: ours.ask(route, role="viewer", site=ours.viewer).status_code for route in every_route(ours)}
    assert [route for route, status in statuses.items() if status >= 500] == []
    writes = {str(route) for route in statuses if route.method != "GET"}
    assert {str(route) for route, status in statuses.items() if status == 403} >= writes | ADMINS_READ
    assert send_spans(ours, "viewer", ours.ids["trace_id"]) == {403}
    assert changed_tables(before, rows_of(ours.api)) == set()


def test_a_link_reaches_nothing_of_another_project(ours, far_end):
    theirs = Tenant(ours.server, "medlar", far_end)

    def ids_of(tenant):
        sent = next(row["id"] for row in rows_of(tenant.api)["proposals"] if row["link_id"])
        return {"suite_id": tenant.ids["gate_suite_id"], "proposal_id": sent, "trace_id": ours.ids["trace_id"]}

    link, before = link_of(theirs), rows_of(ours.api)
    own = ids_of(theirs) | {"evaluation_id": None}
    asked = link.call("evaluations", **peer_message(None, **own))
    link.call("cancel", evaluation_id=asked["id"])
    own["evaluation_id"] = theirs.api.report(asked)["body"]["evaluation_id"]
    unknown = own | dict.fromkeys(("suite_id", "proposal_id", "evaluation_id"), 10**9)
    ended_and_running = ours.ids["evaluation_id"], before["runner_tasks"][0]["evaluation_id"]
    elsewhere = replace(link, project_id=ours.api.project_id)

    for name, kind in peer_calls(ours.server):
        granted = link.post(name, **peer_message(kind, **own))
        assert granted.ok, f"Give peer_message what {name} needs: {granted.text}"
        for_nothing = link.post(name, **peer_message(kind, **unknown))
        for evaluation_id in ended_and_running:
            message = peer_message(kind, **ids_of(ours), evaluation_id=evaluation_id)
            answer = link.post(name, **message)
            assert (answer.status_code, ours.word in answer.text) == (for_nothing.status_code, False), (name, kind)
            for forged in (elsewhere, replace(elsewhere, workspace_id=ours.word)):
                assert forged.post(name, **message).status_code == 401, (name, kind)

    assert changed_tables(before, rows_of(ours.api)) == set()
    assert ours.word not in str(rows_of(theirs.api))


def test_no_route_shows_or_changes_another_project_s_rows(ours, far_end):
    theirs = Tenant(ours.server, "quince", far_end)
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


def test_a_key_reaches_nothing_of_another_project_of_its_own_organization(ours):
    neighbour = Api(ours.server, ours.server.new_project(ours.api.actor.organization_id))
    ours.keys["neighbour"], before = neighbour.key, rows_of(ours.api)
    metrics = neighbour.request("GET", "metrics").text
    installation = ("evalbook_queue_", "evalbook_processes", "evalbook_problems", "evalbook_disk_", "#")
    assert {line.split()[-1] for line in metrics.splitlines() if not line.startswith(installation)} == {"0.0"}

    for route in project_routes(ours.server, API):
        answer = ours.ask(route, role="neighbour", other_ids=ours.ids)
        assert answer.status_code == 404 if route.ids else answer.status_code < 500, route
        assert ours.word not in answer.text, route
    assert send_spans(ours, "neighbour", ours.ids["trace_id"]) == {200}
    assert ours.word not in neighbour.request("GET", f"traces/{ours.ids['trace_id']}").text
    # An organization's projects share one table of entries.
    assert changed_tables(before, rows_of(ours.api)) <= {"audit_entries"}


def test_a_runner_neither_takes_nor_finishes_another_project_s_task(ours, stranger):
    own, other = ScriptedRunner(ours.api), ScriptedRunner(stranger)

    def meddle():
        before = rows_of(ours.api)
        (task,) = before["runner_tasks"]
        lease = {"id": task["id"], "attempt": task["attempt"] or 1}
        assert other.say(free_slots=9, free_gate_slots=1) == []
        assert other.say(free_slots=9, evaluation_id=task["evaluation_id"]) == []
        other.say(held=[lease], finished=[lease | {"status": "pass", "commit_sha": "a" * 40}])
        other.say(held=[lease], leaving=True)
        assert changed_tables(before, rows_of(ours.api)) == set()

    meddle()
    held = own.say(free_slots=1)
    assert len(held) == 1
    meddle()
    own.say(held=held, leaving=True)


def test_a_member_changes_nothing_that_is_the_admins(ours):
    member, gate = ours.site.as_role("member"), {"suite_id": ours.ids["gate_suite_id"]}
    before = rows_of(ours.api)
    for route in every_route(ours):
        if str(route) in ADMINS_READ:
            assert ours.ask(route, role="member", site=member).status_code == 403, route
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
