from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest

from evalbook.stats.proportions import wilson
from tests.support.api import EXACT, as_outputs
from tests.support.server import wait_for

SUMS = {"2+2": "4", "3+3": "6", "4+4": "8"}


def send(api, evaluation, outputs, **more):
    body = {"outputs": as_outputs(outputs)} | more
    return api.request("POST", f"evaluations/{evaluation['id']}/outputs", json=body)


def progress(api, evaluation):
    return api.get(f"evaluations/{evaluation['id']}")["progress"]


def test_batches_are_scored_as_they_come_and_the_last_one_ends_the_evaluation(api_on_both):
    api = api_on_both
    evaluation = api.start(api.create_suite(SUMS), {"2+2": "4"}, more=True)
    wait_for(lambda: progress(api, evaluation)["done"] == 1)
    assert api.refusal(f"evaluations/{evaluation['id']}/report", method="GET")["code"] == "REPORT_NOT_READY"

    assert send(api, evaluation, {"2+2": "4", "3+3": "6"}).status_code == 202

    body = api.report(evaluation)["body"]
    assert api.statuses(body) == {"2+2": "pass", "3+3": "pass", "4+4": "missing"}
    assert (body["ending"], body["verdict"], body["evidence"]["complete"]) == ("completed", "inconclusive", False)


@pytest.mark.parametrize(
    ("faulty", "code"),
    [
        ({"example_id": "2+2", "output": "5"}, "OUTPUT_CONFLICT"),
        ({"example_id": "3+3", "output": "7"}, "OUTPUT_CONFLICT"),
        ({"example_id": "9+9", "output": "18"}, "UNKNOWN_CASE"),
        ({"example_id": "4+4", "repeat": 2, "output": "8"}, "UNKNOWN_CASE"),
        ({"example_id": "4+4", "repeat": 0, "output": "8"}, "INVALID"),
        ({"example_id": "4+4"}, "INVALID"),
        ({"example_id": "4+4", "outptu": "8"}, "INVALID"),
        ({"example_id": "4+4", "output": "8", "latency_ms": -1}, "INVALID"),
        ({"example_id": "4\0", "output": "8"}, "INVALID"),
    ],
)
def test_one_faulty_output_refuses_its_whole_batch_and_is_named(api, faulty, code):
    evaluation = api.start(api.create_suite(SUMS), {"2+2": "4"}, more=True)

    error = send(api, evaluation, [{"example_id": "3+3", "output": "6"}, faulty]).json()["error"]

    assert (error["code"], list(error["fields"])) == (code, ["outputs.1"])
    assert [case["output"] for case in api.cases(evaluation)] == ["4", None, None]
    assert api.get(f"evaluations/{evaluation['id']}")["accepts_outputs"]


def test_a_batch_of_many_transactions_is_refused_whole_by_its_last_output(api_on_both):
    api, numbers = api_on_both, [str(number) for number in range(1, 5_002)]
    suite = api.create_suite([{"expected": "right"}] * len(numbers))
    faulty = dict.fromkeys([*numbers, "unknown"], "wrong")

    assert api.refusal("evaluations", {"suite": {"id": suite["id"]}, "outputs": as_outputs(faulty)})["status"] == 422
    assert api.list("evaluations") == []
    evaluation = api.start(suite)
    assert send(api, evaluation, faulty).status_code == 422
    assert send(api, evaluation, dict.fromkeys(numbers, "right")).status_code == 202
    assert api.report(evaluation)["body"]["checks"][0]["counts"]["pass"] == len(numbers)


def test_after_the_end_an_unchanged_output_is_ignored_and_a_new_one_is_late(api):
    evaluation = api.start(api.create_suite(SUMS), {"2+2": {"a": 1, "b": 2}})
    report = api.report(evaluation)

    assert send(api, evaluation, {"2+2": {"b": 2, "a": 1}}, more=True).status_code == 202
    assert send(api, evaluation, {"3+3": "6"}).json()["error"]["code"] == "OUTPUTS_CLOSED"
    assert api.report(evaluation) == report


def test_of_rival_batches_exactly_one_is_taken_whole(api_on_both):
    api = api_on_both
    evaluation = api.start(api.create_suite(SUMS))

    with ThreadPoolExecutor(6) as pool:
        codes = list(pool.map(lambda n: send(api, evaluation, dict.fromkeys(SUMS, n), more=True).status_code, range(6)))

    assert sorted(codes) == [202] + [409] * 5
    assert [case["output"] for case in api.cases(evaluation)] == [codes.index(202)] * 3


def test_twenty_requests_with_one_idempotency_key_make_one_evaluation(api_on_both):
    api, key = api_on_both, {"Idempotency-Key": "ci:42"}
    body = {"suite": {"id": api.create_suite(SUMS)["id"]}, "outputs": as_outputs(SUMS)}

    with ThreadPoolExecutor(20) as pool:
        ids = set(pool.map(lambda _: api.post("evaluations", body, headers=key)["id"], range(20)))

    assert [evaluation["id"] for evaluation in api.list("evaluations")] == list(ids)
    assert api.refusal("evaluations", body | {"label": "other"}, headers=key)["status"] == 409


def test_repeats_count_each_result_but_the_interval_counts_examples(api):
    outputs = [
        {"example_id": key, "repeat": r, "output": SUMS[key] if r > 1 else "?"} for key in SUMS for r in (1, 2, 3, 4)
    ]

    body = api.evaluate(api.create_suite(SUMS), outputs, repeats=4)

    (check,) = body["checks"]
    assert (check["counts"]["pass"], check["counts"]["fail"], check["interval"]) == (9, 3, list(wilson(0.75, 3)))
    assert [(case["example_id"], case["repeat"]) for case in api.cases(body)] == [
        (output["example_id"], output["repeat"]) for output in outputs
    ]


def test_an_example_can_have_a_thousand_repeats(api_on_both):
    body = api_on_both.evaluate(api_on_both.create_suite({"a": "1"}), {"a": "1"}, repeats=1_000)
    assert body["checks"][0]["counts"]["missing"] == 999


def test_cancelling_issues_a_report_that_cannot_pass(api_on_both):
    api = api_on_both
    evaluation = api.start(api.create_suite(SUMS), SUMS, more=True)
    wait_for(lambda: progress(api, evaluation)["done"] == 3)

    assert api.post(f"evaluations/{evaluation['id']}/cancel")["status"] in ("cancelling", "cancelled")

    body = api.report(evaluation)["body"]
    assert (body["ending"], body["verdict"], body["checks"][0]["status"]) == ("cancelled", "inconclusive", "pass")


def test_cancelling_a_finished_evaluation_changes_nothing(api):
    evaluation = api.start(api.create_suite(SUMS), SUMS)
    report = api.report(evaluation)

    assert api.post(f"evaluations/{evaluation['id']}/cancel")["status"] == "completed"
    assert api.report(evaluation) == report


def test_the_deadline_ends_the_wait_for_outputs(api):
    suite = api.create_suite(SUMS, [EXACT | {"min_pass_rate": 0.1}])
    past, later = ((datetime.now(UTC).replace(microsecond=0) + timedelta(hours=hours)).isoformat() for hours in (-1, 1))
    assert api.refusal("evaluations", {"suite": {"id": suite["id"]}, "deadline": past})["code"] == "DEADLINE_PASSED"

    evaluation = api.start(suite, deadline=later)
    assert datetime.fromisoformat(evaluation["deadline"]).isoformat() == later

    api.let_deadline_pass(evaluation)

    body = api.report(evaluation)["body"]
    assert (body["ending"], body["verdict"], body["checks"][0]["counts"]["missing"]) == ("failed", "inconclusive", 3)
    assert "deadline" in body["ending_reason"]


@pytest.mark.parametrize(
    ("content", "note"),
    [
        (b"ID,Output\n4+4,8\n2+2,4\n3+3,6\n", "by id"),
        (b"output\n4\n6\n8\n", "by order"),
        (b"id,repeat,output\n2+2,0,4\n3+3,0,6\n4+4,0,8\n", "from 0"),
    ],
)
def test_an_uploaded_file_is_joined_and_the_evaluation_says_how(api, content, note):
    started = api.upload("evaluations", ("run.csv", content), suite={"id": api.create_suite(SUMS)["id"]}).json()

    assert note in " ".join(started["notes"])
    assert api.report(started)["body"]["verdict"] == "pass"


def test_a_file_without_ids_is_refused_where_the_counts_differ(api):
    refused = api.upload("evaluations", ("run.csv", b"output\n4\n8\n"), suite={"id": api.create_suite(SUMS)["id"]})
    assert "2 outputs for 3 examples" in refused.json()["error"]["message"]


def test_a_viewer_reads_but_cannot_act_and_a_stranger_sees_nothing(api, stranger):
    suite = api.create_suite(SUMS)
    path, viewer = f"evaluations/{api.start(suite)['id']}", api.as_role("viewer")

    assert viewer.get(path)["status"] == "queued"
    for target, body in (
        ("evaluations", {"suite": {"id": suite["id"]}}),
        (f"{path}/outputs", {}),
        (f"{path}/cancel", {}),
    ):
        assert (viewer.refusal(target, body)["status"], stranger.refusal(target, body)["status"]) == (403, 404)
    for suffix in ("", "/cases", "/report", "/bundle"):
        assert stranger.refusal(path + suffix, method="GET")["status"] == 404


def test_a_spreadsheet_row_that_nobody_filled_in_does_not_pass(api):
    dataset = api.import_dataset(("sheet.csv", b"input,expected,output\n2+2,4,4\n3+3,,\n"))
    assert api.statuses(api.evaluate(api.create_suite(dataset=dataset))) == {"1": "pass", "2": "missing"}
