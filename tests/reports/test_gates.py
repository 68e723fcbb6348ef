from datetime import datetime, timedelta

import pytest

from tests.support.api import EXACT, as_outputs
from tests.support.server import wait_for

GATE = {"mode": "release_gate", "subject": {"kind": "prompt", "revision": "7"}}
RIGHT = {"a": "1"}


@pytest.fixture
def suite(api):
    return api.create_suite(RIGHT, modes=["offline", "release_gate"])


def statuses(api, *evaluations):
    return [api.report(evaluation)["status"] for evaluation in evaluations]


def test_a_gate_needs_a_subject(api, suite):
    error = api.refusal("evaluations", {"suite": {"id": suite["id"]}, "mode": "release_gate"})
    assert error["code"] == "SUBJECT_REQUIRED"


def test_a_gate_needs_a_version_that_an_admin_activated(api, suite):
    lenient = {"modes": ["release_gate"], "dataset": {"id": suite["dataset"]["id"]}, "checks": [EXACT]}
    draft = api.post(f"suites/{suite['id']}/versions", lenient | {"activate": False})

    error = api.refusal("evaluations", {"suite": {"id": suite["id"], "version": draft["version"]}} | GATE)

    assert error["code"] == "VERSION_NOT_ACTIVATED"


def test_a_member_cannot_gate_on_a_version_that_was_replaced(api, suite):
    newer = {"modes": ["release_gate"], "dataset": {"id": suite["dataset"]["id"]}, "checks": [EXACT]}
    api.post(f"suites/{suite['id']}/versions", newer)
    on_the_old = {"suite": {"id": suite["id"], "version": 1}} | GATE

    assert api.as_role("member").refusal("evaluations", on_the_old)["code"] == "VERSION_NOT_ACTIVATED"
    assert api.post("evaluations", on_the_old)["suite"]["version"] == 1


def test_a_gate_never_takes_its_outputs_from_the_dataset(api):
    dataset = api.import_dataset(("data.csv", b"input,expected,output\na,1,1\n"))
    suite = api.create_suite(dataset=dataset, modes=["offline", "release_gate"])
    assert api.evaluate(suite)["verdict"] == "pass"

    gate = api.start(suite, **GATE)
    api.post(f"evaluations/{gate['id']}/outputs", {})

    assert api.report(gate)["body"]["checks"][0]["status"] == "missing"


def test_a_new_gate_report_supersedes_only_the_same_subject_and_suite(api, suite):
    first = api.start(suite, RIGHT, **GATE)
    before = api.report(first)
    other_subject = api.start(suite, RIGHT, mode="release_gate", subject={"revision": "8"})
    other_suite = api.start(api.create_suite(RIGHT, modes=["release_gate"]), RIGHT, **GATE)
    offline = api.start(suite, RIGHT, subject=GATE["subject"])
    assert statuses(api, other_subject, other_suite, offline, first) == ["current"] * 4

    second = api.start(suite, {"a": "2"}, mode="release_gate", subject={"revision": "7", "kind": "prompt"})

    assert statuses(api, second, first, other_subject, offline) == ["current", "superseded", "current", "current"]
    assert api.report(first) == before | {"status": "superseded"}


def test_an_older_gate_that_finishes_late_is_superseded_at_once(api, suite):
    older = api.start(suite, **GATE)
    newer = api.start(suite, {"a": "2"}, **GATE)
    api.report(newer)

    api.post(f"evaluations/{older['id']}/outputs", {"outputs": as_outputs(RIGHT)})

    assert statuses(api, older, newer) == ["superseded", "current"]


def test_a_cancelled_gate_supersedes_too(api, suite):
    passed, cancelled = api.start(suite, RIGHT, **GATE), api.start(suite, **GATE)
    api.report(passed)

    api.post(f"evaluations/{cancelled['id']}/cancel")

    assert statuses(api, cancelled, passed) == ["current", "superseded"]


def test_only_gate_reports_expire_and_the_suite_says_when(api, suite):
    body = api.evaluate(suite, RIGHT, **GATE)
    assert datetime.fromisoformat(body["expires_at"]) - datetime.fromisoformat(body["issued_at"]) == timedelta(days=7)
    assert api.evaluate(suite, RIGHT)["expires_at"] is None

    brief = api.start(api.create_suite(RIGHT, modes=["release_gate"], gate_expiry_days=1e-6), RIGHT, **GATE)

    wait_for(lambda: statuses(api, brief) == ["expired"], "the report to expire")


@pytest.mark.parametrize("subject", [{"id": 2**53}, {"name": "x\udc00"}, {"text": "x" * 70_000}])
def test_a_subject_that_cannot_be_signed_is_refused_at_the_door(api, suite, subject):
    assert "subject" in api.refusal("evaluations", {"suite": {"id": suite["id"]}, "subject": subject})["fields"]
