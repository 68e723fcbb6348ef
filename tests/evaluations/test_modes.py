from datetime import datetime, timedelta

import pytest

from tests.support.api import EXACT

EVERY_MODE = ["offline", "simulation", "online", "release_gate"]
SUBJECT = {"kind": "prompt", "revision": "7"}
COMMIT = {"kind": "repository_change", "repository_full_name": "acme/api", "commit_sha": "a" * 40}


def test_a_version_applies_to_offline_unless_it_lists_more(api):
    suite = api.create_suite({"a": "1"})

    error = api.refusal("evaluations", {"suite": {"id": suite["id"]}, "mode": "simulation"})

    assert (suite["modes"], error["code"]) == (["offline"], "MODE_NOT_APPLICABLE")
    assert api.list("evaluations") == []


def test_the_defaults_are_offline_and_existing_outputs(api):
    started = api.start(api.create_suite({"a": "1"}, modes=EVERY_MODE[::-1]), {"a": "1"})
    assert (started["mode"], started["execution_mode"]) == ("offline", "existing_outputs")


@pytest.mark.parametrize("mode", EVERY_MODE)
def test_both_modes_are_recorded_everywhere_and_scoring_is_the_same(api, mode):
    started = api.start(api.create_suite({"a": "1"}, modes=EVERY_MODE), {"a": "1"}, mode=mode, subject=SUBJECT)

    body = api.report(started)["body"]

    for record in (api.get(f"evaluations/{started['id']}"), body):
        assert (record["mode"], record["execution_mode"], record["verdict"]) == (mode, "existing_outputs", "pass")
    assert api.cases(started)[0]["execution_mode"] == "existing_outputs"
    allowed = datetime.fromisoformat(started["deadline"]) - datetime.fromisoformat(started["created_at"])
    assert round(allowed / timedelta(hours=1)) == (2 if mode == "release_gate" else 24)


@pytest.mark.parametrize(
    "fields",
    [
        {"execution_mode": "http_target", "binding_id": 1, "outputs": []},
        {"execution_mode": "trace_replay", "trace_ids": ["t"], "more": True},
        {"execution_mode": "http_target"},
        {"execution_mode": "trace_replay"},
        {"binding_id": 1},
        {"trace_ids": ["t"]},
        {"execution_mode": "managed_prompt"},
        {"execution_mode": "repository_change", "subject": SUBJECT},
        {"execution_mode": "existing_outputs", "subject": COMMIT},
        {"subject": COMMIT, "outputs": []},
    ],
)
def test_fields_must_fit_the_execution_mode_and_never_choose_it(api, fields):
    suite = api.create_suite({"a": "1"})
    assert api.refusal("evaluations", {"suite": {"id": suite["id"]}} | fields)["code"] == "EXECUTION_MODE_MISMATCH"


def test_submitted_outputs_lower_a_scorers_assurance_to_reported(api):
    checks = [EXACT, EXACT | {"id": "observed", "min_assurance": "independently_observed"}]

    body = api.evaluate(api.create_suite({"a": "1"}, checks), {"a": "1"})

    assert [(check["status"], check["assurance"]) for check in body["checks"]] == [
        ("pass", "reported"),
        ("unsupported", "reported"),
    ]
    assert (body["verdict"], body["evidence"]["complete"]) == ("inconclusive", False)


def test_running_again_is_a_new_evaluation_that_leaves_the_first_alone(api):
    suite = api.create_suite({"a": "1"})
    first = api.start(suite, {"a": "1"}, subject=SUBJECT)
    first_report = api.report(first)

    second = api.evaluate(suite, {"a": "2"}, subject=SUBJECT)

    assert (api.statuses(first), api.statuses(second)) == ({"a": "pass"}, {"a": "fail"})
    assert api.report(first) == first_report
