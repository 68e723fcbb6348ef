"""Bodies go from every copy, also while something is at work on them."""

import json
import secrets
import threading

import requests

from evalbook.evaluations import submit
from evalbook.evaluations.batches import batch_from_request
from evalbook.evaluations.read import get_evaluation
from evalbook.platform.database import db
from evalbook.traces.ingest import ingest_spans
from evalbook.traces.otlp import spans_from_json
from evalbook.traces.release import trace_output
from tests.support.api import Api
from tests.support.bundles import verify
from tests.support.fake_endpoints import completion
from tests.support.installation import is_anywhere, is_kept, times_in_files
from tests.support.online import JUDGE, POLITE, PRICED, create_rule, results, send_complete, settled
from tests.support.runner import command
from tests.support.server import wait_for
from tests.support.spans import export_request, new_trace_id, root, send, send_trace, set_policy, span


def new_secret():
    return f"q{secrets.token_hex(6)}"


def wait_until_nowhere(api, text):
    wait_for(lambda: not is_kept(api.server, text), "the files to be clean", seconds=30)


def test_no_fragment_of_an_erased_body_outlasts_the_rewriting_of_the_database(start_server):
    server, secret = start_server(database="sqlite"), new_secret()
    api = Api(server, server.new_project())
    # Enough rows of mixed sizes that SQLite splits and moves its pages.
    traces = [root(new_trace_id(), f"{secret} " * (number * 37 % 200 + 1)) for number in range(200)]
    send(api, *traces)
    quoting = api.create_suite(checks=[{"id": "answer", "scorer": "regex", "config": {"pattern": "^x"}}])
    api.evaluate(quoting, execution_mode="trace_replay", trace_ids=[trace["traceId"] for trace in traces])
    assert times_in_files(server, secret) > 10_000

    set_policy(api, retention_days=0)

    def free_pages():
        with server.app.app_context():
            return db.session.connection().exec_driver_sql("PRAGMA freelist_count").scalar()

    wait_for(lambda: not times_in_files(server, secret) and not free_pages(), "the database to be rewritten")
    assert len(api.list("traces")) == len(traces)


def test_a_stricter_policy_cleans_what_is_stored_and_leaves_the_rest(api_on_both):
    api, secret = api_on_both, new_secret()
    rule, suite = create_rule(api), api.create_suite(checks=[POLITE])
    (dirty,) = send_complete(api, [f"Account {secret}"], name=secret, attributes={"model": secret, "account": secret})
    (clean,) = send_complete(api, ["Go away"])
    settled(api, rule, 2)
    earlier = api.evaluate(suite, execution_mode="trace_replay", trace_ids=[dirty, clean])
    # So that the cleaning takes more than one step to reach them.
    padding = new_trace_id()
    send(api, *(span(padding) for _ in range(1_000)))
    filters = [{"search": secret}, {"name": secret}, {"model": secret}, {"attribute": f"account={secret}"}]

    def shown():
        found = [len(api.list("traces", **one)) for one in filters]
        return (
            found,
            secret in json.dumps(results(api, rule)),
            secret in json.dumps([api.get(f"traces/{dirty}"), api.list("traces")]),
        )

    assert shown() == ([1] * 4, True, True)
    set_policy(api, patterns=[r"\bq[0-9a-f]{12}\b"])
    assert shown() == ([0] * 4, False, False)
    later = api.evaluate(suite, execution_mode="trace_replay", trace_ids=[dirty])
    wait_for(lambda: "erased" in json.dumps(results(api, rule)), "the copies to be erased")
    wait_until_nowhere(api, secret)

    assert shown() == ([0] * 4, False, False)
    assert secret not in json.dumps([api.list("traces"), api.cases(earlier)])
    assert [case["output"] for case in api.cases(earlier) + api.cases(later)] == [
        None,
        "Go away",
        "Account [redacted:pattern]",
    ]
    assert "Go away" in json.dumps(results(api, rule))
    assert [trace["trace_id"] for trace in api.list("traces", search="Account [redacted")] == [dirty]
    assert verify(api, api.bundle(earlier)).cases_not_scored_again == 1
    # What redaction changed is on record, so a looser policy cannot make the cleaned text pass for the original.
    set_policy(api, bodies="full", patterns=[])
    assert api.statuses(api.evaluate(suite, execution_mode="trace_replay", trace_ids=[dirty]), "polite") == {
        dirty: "unsupported"
    }


def test_spans_on_their_way_in_meet_a_policy_that_has_just_changed(api):
    trace_id, secret = new_trace_id(), new_secret()

    def arriving():
        yield from spans_from_json(export_request([root(trace_id, secret)]))
        set_policy(api, bodies="none")

    with api.server.app.app_context():
        ingest_spans(api.actor, arriving())
    assert (api.get(f"traces/{trace_id}")["bodies"], is_anywhere(api.server, secret)) == ("none", False)


def test_outputs_on_their_way_in_meet_a_policy_that_has_just_changed(api, monkeypatch):
    secret = new_secret()
    trace_id, running = send_trace(api, f"Account {secret}"), api.start(api.create_suite({"a": "x"}), more=True)

    def read_then_tighten(*arguments, **options):
        output = trace_output(*arguments, **options)
        set_policy(api, patterns=[r"\bq[0-9a-f]{12}\b"])
        wait_until_nowhere(api, secret)
        return output

    monkeypatch.setattr(submit, "trace_output", read_then_tighten)
    with api.server.app.app_context():
        batch = batch_from_request([{"example_id": "a", "trace_id": trace_id}])
        submit.submit_outputs(api.actor, get_evaluation(api.actor, running["id"]), batch, more=False)
    api.report(running)
    assert [case["output"] for case in api.cases(running)] == ["Account [redacted:pattern]"]


def test_a_judge_that_answers_after_the_erasure_leaves_no_quote(api, endpoint):
    secret, asked, erased = new_secret(), threading.Event(), threading.Event()

    def judge(_):
        asked.set()
        erased.wait(60)
        return completion(json.dumps({"reason": f"It says {secret}.", "verdict": "fail"}))

    endpoint(judge).model(api, **PRICED)
    set_policy(api, release_to_judges=True)
    suite = api.create_suite({"a": "x"}, [JUDGE])
    evaluation = api.start(suite, [{"example_id": "a", "trace_id": send_trace(api, secret)}])
    assert asked.wait(60)
    set_policy(api, retention_days=0)
    try:
        wait_for(lambda: secret not in json.dumps(api.cases(evaluation)), "the leased case to be erased", seconds=30)
    finally:
        erased.set()

    assert api.report(evaluation)["body"]["verdict"] == "fail"
    assert secret not in json.dumps(api.cases(evaluation))
    assert verify(api, api.bundle(evaluation)).cases == 1
    wait_until_nowhere(api, secret)


def test_a_runner_is_given_no_erased_body_and_its_late_quote_goes_too(api):
    secret, token = new_secret(), api.post("runners", {"name": "Runner", "isolation": "container"})["token"]

    def say(**message):
        url, headers = f"{api.server.url}/api/v1/runner/exchange", {"Authorization": f"Bearer {token}"}
        response = requests.post(url, json={"isolation": "container"} | message, headers=headers, timeout=60)
        assert response.ok, response.text
        return response.json()["tasks"]

    trace_id, suite = (
        send_trace(api, secret),
        api.create_suite({"a": "x", "b": "x"}, [command("true", "answer", "case")]),
    )
    evaluation = api.start(suite, [{"example_id": key, "trace_id": trace_id} for key in "ab"])
    (task,) = wait_for(lambda: say(free_slots=1), "a task")
    assert task["case"]["output"] == secret
    set_policy(api, retention_days=0)
    wait_for(lambda: secret not in json.dumps(api.cases(evaluation)), "the delegated cases to be erased")
    assert (
        say(free_slots=1, finished=[{"id": task["id"], "attempt": task["attempt"], "status": "fail", "reason": secret}])
        == []
    )

    api.report(evaluation)
    assert api.statuses(evaluation) == {"a": "fail", "b": "unsupported"}
    assert secret not in json.dumps(api.cases(evaluation))
    assert verify(api, api.bundle(evaluation)).cases == 2
    wait_until_nowhere(api, secret)
