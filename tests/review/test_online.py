import html
import json
import re
import secrets
import threading
from collections import Counter

import psutil
from sqlalchemy import update
from standardwebhooks import Webhook

from evalbook.platform.database import changed_rows, transaction
from evalbook.review.models import OnlineRule
from tests.support.api import Api
from tests.support.fake_endpoints import completion, verdict
from tests.support.installation import is_kept
from tests.support.online import (
    JUDGE,
    POLITE,
    PRICED,
    account,
    change_rule,
    create_rule,
    results,
    rule_body,
    send_complete,
    settled,
    summary,
)
from tests.support.server import wait_for
from tests.support.site import Site
from tests.support.spans import let_traces_go_quiet, new_trace_id, root, send, set_policy, span


def test_a_trace_is_scored_once_when_complete_and_evaluation_spans_are_left_out(api_on_both):
    api, cheap = api_on_both, {"id": "cheap", "scorer": "cost", "config": {"max_usd": 0.5}}
    command = {"id": "tests", "scorer": "command", "config": {"run": "true"}}
    rule, trace_id = create_rule(api, [POLITE, cheap]), new_trace_id()
    with_command = create_rule(api, [command])
    call = {"gen_ai.operation.name": "chat", "gen_ai.usage.input_tokens": 5}
    send(api, span(trace_id, call | {"gen_ai.usage.cost": 0.1}))
    send(api, span(trace_id, call | {"gen_ai.usage.cost": 9.0, "evalbook.purpose": "evaluation"}))
    assert account(api, rule) == {"matched": 1, "incomplete": 1}

    send(api, root(trace_id, "Wait, please."))
    send_complete(api, ["no"], attributes={"evalbook.purpose": "evaluation"})
    assert settled(api, rule, 2) == {"matched": 2, "scored": 1, "skipped": 1}
    assert settled(api, with_command, 2) == {"matched": 2, "unsupported": 1, "skipped": 1}
    send(api, span(trace_id), root(trace_id, "Wait, please."))
    send_complete(api, ["no \0 \udc00"])
    assert settled(api, rule, 3) == {"matched": 3, "scored": 1, "skipped": 1, "unsupported": 1}
    own = [(result["check"], result["status"]) for result in results(api, rule) if result["trace_id"] == trace_id]
    assert sorted(own) == [("cheap", "pass"), ("polite", "pass")]
    assert "no \0 \udc00" in results(api, rule, status="fail")[0]["reason"]
    assert api.request("DELETE", f"online-rules/{rule['id']}").ok
    assert [left["id"] for left in api.list("online-rules")] == [with_command["id"]]


def test_sampling_is_stable_and_the_past_is_taken_once(api):
    live = create_rule(api, sample_rate=0.3, filter={"name": "answer"})
    send_complete(api, ["please"] * 5, name="health check")
    send_complete(api, ["please"] * 300)
    states = settled(api, live, 300)
    assert states["scored"] + states["sampled_out"] == 300
    assert 45 < states["scored"] < 135

    later = create_rule(api, sample_rate=0.3, filter={"name": "answer"}, paused=True)
    assert account(api, later) == {}
    for _ in range(2):
        api.post(f"online-rules/{later['id']}/past")
        wait_for(lambda: not api.get(f"online-rules/{later['id']}")["reading_past"])
    assert account(api, later) == {"matched": 300, "queued": states["scored"], "sampled_out": states["sampled_out"]}
    change_rule(api, later, paused=False)
    assert settled(api, later, 300) == states
    assert Counter(r["trace_id"] for r in results(api, later)) == Counter(r["trace_id"] for r in results(api, live))


def test_judges_need_the_release_and_keep_to_each_days_budget(api, endpoint):
    fake = endpoint(lambda request: completion("?") if request.case["output"] == "odd" else verdict(True))
    fake.model(api, **PRICED)
    assert "daily_budget_usd" in api.refusal("online-rules", rule_body(api, [JUDGE]))["fields"]
    # Each call costs a cent.
    rule = create_rule(api, [JUDGE, POLITE], daily_budget_usd=0.035)
    send_complete(api, ["please"])
    assert (settled(api, rule, 1)["unsupported"], fake.requests) == (1, [])

    set_policy(api, release_to_judges=True)
    send_complete(api, ["please"] * 10)
    assert settled(api, rule, 11) == {"matched": 11, "unsupported": 1, "scored": 3, "unfunded": 7}
    assert (len(fake.requests), summary(api, rule)["spent_today_usd"]) == (3, 0.03)
    assert len(results(api, rule, check="polite", status="pass")) == 11

    with api.server.app.app_context(), transaction():
        changed_rows(update(OnlineRule).filter_by(id=rule["id"]).values(budget_day=OnlineRule.budget_day - 1))
    send_complete(api, ["odd"])
    assert (settled(api, rule, 12)["errored"], summary(api, rule)["spent_today_usd"]) == (1, 0.01)


def test_stopped_workers_are_noticed_and_a_killed_one_loses_nothing(start_server, endpoint):
    server = start_server("--allow-host", "127.0.0.1", EVALBOOK_LEASE_SECONDS=1.5)
    api, may_answer = Api(server, server.new_project()), threading.Event()
    site, fake = Site(server, api.actor), endpoint(lambda _: may_answer.wait(60) and verdict(True))
    fake.model(api, **PRICED)
    set_policy(api, release_to_judges=True)
    rule = create_rule(api, [JUDGE], daily_budget_usd=1)
    send_complete(api, ["first"])
    wait_for(lambda: fake.requests)
    assert not summary(api, rule)["no_worker"]

    def calls_the_judge(child):
        return any(link.raddr and link.raddr.port == fake.server_port for link in child.net_connections())

    (worker,) = filter(calls_the_judge, server.children())
    # Without Redis no worker gets a job, and without the supervisor none is started again.
    stopped = [psutil.Process(server.process.pid), *(child for child in server.children() if "redis" in child.name())]
    try:
        for process in stopped:
            process.suspend()
        worker.kill()
        send_complete(api, ["second"])
        wait_for(lambda: summary(api, rule)["no_worker"], seconds=30)
        assert account(api, rule) == {"matched": 2, "queued": 2}
        assert "No worker is running" in site.text(f"online/{rule['id']}")
    finally:
        may_answer.set()
        for process in stopped:
            process.resume()
    assert settled(api, rule, 2) == {"matched": 2, "scored": 2}
    assert (len(results(api, rule)), summary(api, rule)["no_worker"]) == (2, False)
    first = [request.id for request in fake.requests if request.case["output"] == "first"]
    assert (len(first), len(set(first)), len({request.id for request in fake.requests})) == (2, 1, 2)


def test_a_worker_that_lost_its_lease_cannot_write(api, endpoint):
    def answer(_):
        if is_first := len(fake.requests) == 1:
            taken_over = update(OnlineRule).values(lease_token=OnlineRule.lease_token + 1, leased_until=None)
            with api.server.app.app_context(), transaction():
                changed_rows(taken_over.filter_by(id=rule["id"]))
        return verdict(is_first)

    fake = endpoint(answer)
    fake.model(api, **PRICED)
    set_policy(api, release_to_judges=True)
    rule = create_rule(api, [JUDGE], daily_budget_usd=1)
    send_complete(api, ["text"])
    assert settled(api, rule, 1) == {"matched": 1, "scored": 1}
    assert [result["status"] for result in results(api, rule)] == ["fail"]


def test_a_drop_calls_the_webhook_once_and_its_dip_leads_to_the_traces(api, site, endpoint):
    receiver = endpoint(lambda _: {})
    rule = create_rule(api, webhook_url=receiver.url)
    send_complete(api, ["please"] * 99 + ["an early slip"])
    settled(api, rule, 100)
    send_complete(api, ["go away"] * 150, at_ms=3_600_000)
    settled(api, rule, 250)
    (message,) = wait_for(lambda: receiver.requests)
    body = json.dumps(message.json, separators=(",", ":"))
    data = Webhook(rule["webhook_secret"]).verify(body, dict(message.headers))["data"]
    assert (data["check"], data["earlier_rate"], data["recent_rate"]) == ("polite", 0.99, 0)
    assert len(summary(api, rule)["drops"]) == 1
    assert rule["webhook_secret"] not in json.dumps(api.list("online-rules"))

    page = site.text(f"online/{rule['id']}")
    (dip,) = re.findall(r'<a class="bad"\s+href="([^"#]+)', page)
    traces = site.text(html.unescape(dip))
    assert ("go away" in traces, "an early slip" in traces) == (True, False)


def test_retention_erases_reasons_replies_and_notes(api, endpoint):
    body = f"q{secrets.token_hex(6)}"
    endpoint(lambda _: completion(json.dumps({"reason": f"It says {body}.", "verdict": "fail"}))).model(api, **PRICED)
    set_policy(api, release_to_judges=True)
    rule = create_rule(api, [JUDGE, POLITE], daily_budget_usd=1)
    (trace_id,) = send_complete(api, [body])
    settled(api, rule, 1)
    labels = {"rule_id": rule["id"], "labels": [{"trace_id": trace_id, "label": "fail", "note": body}]}
    api.post("labels", labels)
    assert all(body in result["reason"] for result in results(api, rule))

    set_policy(api, retention_days=0)
    assert body not in json.dumps(results(api, rule))
    wait_for(lambda: not is_kept(api.server, body), "the files to be clean", seconds=30)
    assert [result["status"] for result in results(api, rule)] == ["fail", "fail"]
    api.post("labels", labels)
    assert [(label["label"], label["note"]) for label in api.list("labels", rule_id=rule["id"])] == [("fail", None)]


def test_only_an_admin_of_the_project_makes_a_valid_rule(api, stranger):
    body = rule_body(api)
    assert api.refusal("online-rules", rule_body(api, modes=["offline"]))["code"] == "MODE_NOT_APPLICABLE"
    assert api.as_role("member").refusal("online-rules", body)["status"] == 403
    assert stranger.refusal("online-rules", body)["status"] == 404
    for wrong in ({"sample_rate": 0}, {"sample_rate": 2}, {"filter": {"nmae": "x"}}, {"webhook_url": "not a URL"}):
        assert api.refusal("online-rules", body | wrong)["status"] == 422
    path = f"online-rules/{api.post('online-rules', body)['id']}"
    assert api.refusal("online-rules", body)["code"] == "NAME_TAKEN"
    for method, suffix in [("GET", "/summary"), ("GET", "/results"), ("PATCH", ""), ("POST", "/past"), ("DELETE", "")]:
        assert stranger.refusal(path + suffix, {}, method)["status"] == 404
        assert method == "GET" or api.as_role("member").refusal(path + suffix, {}, method)["status"] == 403


def test_a_rule_is_made_changed_and_deleted_on_its_pages(api, site, endpoint):
    form = {"name": "Replies", "suite": rule_body(api)["suite"]["id"], "percent": "100", "past_days": "36500"}
    (trace_id,) = send_complete(api, ["<b>no</b>"])
    refused = site.post("online", form | {"filter.attribute": "service"})
    assert (refused.status_code, 'value="service"' in refused.text, "aria-invalid" in refused.text) == (422, True, True)
    assert site.post("online", form | {"filter.attribute": "service.name=support", "filter.errors": "false"}).ok
    (rule,), path = api.list("online-rules"), f"online/{api.list('online-rules')[0]['id']}"
    let_traces_go_quiet(api)
    settled(api, rule, 1)
    assert "&lt;b&gt;no" in site.text(path)
    assert "Online scores" in site.text(f"traces/trace?trace_id={trace_id}")
    assert "whsec_" in site.post(f"{path}/settings", {"name": "Renamed", "webhook_url": endpoint().url}).text
    assert "Paused." in site.post(f"{path}/pause").text
    assert "Renamed" in site.text("online")
    assert site.as_role("member").post(f"{path}/resume").status_code == 403
    assert "No traffic is being scored" in site.post(f"{path}/delete").text


def test_the_trace_list_shows_online_scores(api, site):
    rule = create_rule(api, [POLITE, POLITE | {"id": "rude", "negate": True}])
    send_complete(api, ["Yes please"])
    settled(api, rule, 1)
    assert "1 of 2" in site.text("traces")
