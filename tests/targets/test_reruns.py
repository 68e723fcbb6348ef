import io
import json
import zipfile

from tests.support.fake_endpoints import Response, completion, echo, start_calling, verdict

TEN = {str(number): str(number) for number in range(10)}
JUDGE = {"id": "answer", "scorer": "judge", "config": {"model": "small", "rubric": "Is it right?"}}


def failing(*keys):
    return lambda request: Response(status=502) if request.json["input"] in keys else echo(request)


def finished(api, evaluation):
    api.report(evaluation)
    return evaluation


def sources(api, evaluation):
    bundle = zipfile.ZipFile(io.BytesIO(api.bundle(evaluation)))
    return {line["id"]: line["source"] for line in map(json.loads, bundle.read("outputs.jsonl").splitlines())}


def test_a_retry_calls_only_the_four_that_got_502_and_records_what_it_reused(api_on_both, endpoint, evalbook, tmp_path):
    api, target = api_on_both, endpoint(failing(*"1379"))
    first = start_calling(api, api.create_suite(TEN), target.binding(api))
    report = api.report(first)
    target.answer, target.requests = failing("9"), []

    second = finished(api, api.post(f"evaluations/{first['id']}/retry"))

    assert sorted(request.json["input"] for request in target.requests) == list("1379")
    assert second["notes"] == [
        f"This retries the undecided cases of evaluation {first['id']}. Outputs copied from it: 6."
    ]
    assert api.report(first) == report
    assert api.post(f"evaluations/{first['id']}/retry")["id"] == second["id"]

    target.answer = echo
    third = api.post(f"evaluations/{second['id']}/retry")
    assert api.report(third)["body"]["verdict"] == "pass"
    assert sources(api, third) == {
        key: None if key == "9" else {"copied_from_evaluation": (second if key in "137" else first)["id"]}
        for key in TEN
    }
    assert api.refusal(f"evaluations/{third['id']}/retry")["code"] == "CANNOT_RETRY"
    (tmp_path / "bundle.zip").write_bytes(api.bundle(third))
    (tmp_path / "key.pem").write_bytes(api.request("GET", "signing-key").content)
    assert evalbook("verify", "bundle.zip", "--key", "key.pem").returncode == 0


def test_a_retry_never_asks_again_for_what_a_judge_decided(api, endpoint):
    replies = {"bad": verdict(False), "good": verdict(True), "odd": completion("Hmm.")}
    judge = endpoint(lambda request: replies.get(str(request.case["output"]), verdict(False)))
    judge.model(api)
    checks = [JUDGE, JUDGE | {"id": "release", "scope": "subject"}]
    suite = api.create_suite(dict.fromkeys([*replies, "absent"], "x"), checks)
    first = finished(api, api.start(suite, {key: key for key in replies}, subject={"build": "7"}))
    judge.answer, judge.requests = lambda _: verdict(True), []

    retry = finished(api, api.post(f"evaluations/{first['id']}/retry"))

    assert [request.case["output"] for request in judge.requests] == ["odd"]
    assert api.statuses(retry) == {"bad": "fail", "good": "pass", "odd": "pass", "absent": "missing"}
    assert api.statuses(retry, "release") == {"subject": "fail"}
    assert api.refusal(f"evaluations/{retry['id']}/retry")["code"] == "CANNOT_RETRY"
    assert api.refusal(f"evaluations/{first['id']}/run-again")["code"] == "CANNOT_RUN_AGAIN"


def test_a_gate_is_run_again_and_never_retried(api, site, stranger, endpoint):
    target = endpoint(failing("1"))
    suite = api.create_suite(TEN, modes=["release_gate"])
    gate = finished(api, start_calling(api, suite, target.binding(api), mode="release_gate", subject={"build": "7"}))
    path = f"evaluations/{gate['id']}"

    assert "never retried" in api.refusal(f"{path}/retry")["message"]
    assert "Retry the undecided" not in site.text(path)
    assert stranger.refusal(f"{path}/run-again")["status"] == 404
    assert api.as_role("viewer").refusal(f"{path}/run-again")["status"] == 403

    target.answer, once = echo, {"Idempotency-Key": "once"}
    again = api.as_role("member").post(f"{path}/run-again", headers=once)
    assert api.post(f"{path}/run-again", headers=once)["id"] == again["id"]
    assert (api.report(again)["body"]["verdict"], again["subject"]) == ("pass", {"build": "7"})
    assert (len(target.requests), api.report(gate)["status"]) == (20, "superseded")


def test_a_retry_does_not_mix_the_outputs_of_two_targets(api, endpoint):
    target = endpoint(failing("1"))
    binding = target.binding(api)
    first = finished(api, start_calling(api, api.create_suite(TEN), binding))

    api.request("PATCH", f"bindings/{binding['id']}", json={"url": f"{target.url}/v2"})
    assert api.refusal(f"evaluations/{first['id']}/retry")["code"] == "TARGET_CHANGED"
    again = finished(api, api.post(f"evaluations/{first['id']}/run-again"))
    assert again["notes"][1] == "Since then the binding has another url."

    api.request("PATCH", f"bindings/{binding['id']}", json={"url": target.url, "timeout_seconds": 300})
    assert finished(api, api.post(f"evaluations/{first['id']}/retry"))["progress"]["total"] == 10


def test_an_endpoint_is_run_from_a_page_and_its_retry_stays_within_the_budget(api, site, endpoint):
    target, judge = endpoint(), endpoint(lambda _: verdict(True))
    judge.model(api, prices={"input": 10, "output": 10}, parameters={"max_tokens": 50})
    suite, member = api.create_suite(TEN, [JUDGE]), site.as_role("member")
    path = f"evaluations/new/endpoint?suite_id={suite['id']}"
    form = {"binding_id": target.binding(api)["id"], "budget_usd": "0.000001", "label": "kept"}

    assert "10 calls to the endpoint and 10 to judges" in member.post(path, form | {"estimate": "true"}).text
    refused = member.post(path, form | {"repeats": "0"})
    assert (refused.status_code, 'value="kept"' in refused.text, target.requests) == (422, True, [])
    member.post(path, form)
    first = finished(api, api.list("evaluations")[0])
    assert "Retry the undecided cases" in member.text(f"evaluations/{first['id']}")
    assert "Run again" not in site.as_role("viewer").text(f"evaluations/{first['id']}")

    member.post(f"evaluations/{first['id']}/retry")
    second = api.list("evaluations")[0]
    assert (api.report(second)["body"]["verdict"], judge.requests) == ("error", [])
    member.post(f"evaluations/{second['id']}/retry", {"budget_usd": "1"})
    third = api.list("evaluations")[0]
    assert (api.report(third)["body"]["verdict"], len(judge.requests), len(target.requests)) == ("pass", 10, 10)
    assert "Outputs copied from it: 10." in member.text(f"evaluations/{third['id']}")
    assert f"evaluation #{second['id']}" in member.text(f"evaluations/{first['id']}")

    assert api.report(api.post(f"evaluations/{first['id']}/run-again"))["body"]["verdict"] == "error"
    assert len(judge.requests) == 10


def test_a_replay_is_run_again_on_the_same_traces(api):
    suite, trace_ids = api.create_suite(checks=[{"id": "answer", "scorer": "json_valid"}]), ["b" * 32, "a" * 32]
    first = finished(api, api.start(suite, execution_mode="trace_replay", trace_ids=trace_ids))
    again = finished(api, api.post(f"evaluations/{first['id']}/run-again"))
    assert [case["example_id"] for case in api.cases(again)] == trace_ids
    assert api.refusal(f"evaluations/{first['id']}/retry")["code"] == "CANNOT_RETRY"


def test_a_retry_keeps_a_baseline_that_came_as_a_bundle(api, endpoint):
    suite, target = api.create_suite(TEN), endpoint(failing("1"))
    bundle = api.bundle(api.evaluate(suite, TEN))
    reference = api.upload("baselines", ("bundle.zip", bundle)).json()["reference"]
    first = finished(api, start_calling(api, suite, target.binding(api), baseline=reference))

    retry = api.report(api.post(f"evaluations/{first['id']}/retry"))["body"]

    assert retry["checks"][0]["comparison"]["pairs"] >= 9
