import json
import socket

import pytest

from evalbook.rules.refusal import Refusal
from evalbook.traces.release import traces_as_examples
from tests.support.bundles import verify
from tests.support.spans import (
    new_trace_id,
    root,
    send,
    send_trace,
    set_policy,
    span,
)

REFUNDS = {"id": "answer", "scorer": "tool_used", "config": {"tools": ["refund"]}}
POLITE = {"id": "answer", "scorer": "contains", "config": {"value": "Sorry"}}


def replay(api, suite, *trace_ids):
    return api.evaluate(suite, execution_mode="trace_replay", trace_ids=list(trace_ids))


@pytest.fixture
def judge(api):
    """A judge's check, whose model must never be called."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/v1"
        api.post("models", {"name": "grader", "base_url": url, "model": "m"})
        yield {"id": "judge", "scorer": "judge", "config": {"model": "grader", "rubric": "Is it polite?"}}
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_a_replay_scores_what_was_recorded_and_calls_nothing(api, judge):
    good, bad, silent, rootless = (new_trace_id() for _ in range(4))
    tool = {"openinference.span.kind": "TOOL", "input.value": '{"id": 7}'}
    asked = [{"role": "assistant", "parts": [{"type": "tool_call", "name": name} for name in ("find", "refund")]}]
    send(
        api,
        span(good, tool | {"tool.name": "find"}, at_ms=10),
        span(good, {"gen_ai.output.messages": json.dumps(asked), "gen_ai.usage.input_tokens": 9}, ms=20),
        root(good, "Sorry, Monday.", ms=250),
        root(bad, "No."),
        root(silent),
        span(rootless, {"output.value": "Sorry"}),
    )
    command = {"id": "command", "scorer": "command", "config": {"run": "true"}}
    tools = {"id": "tools", "scorer": "tool_used", "config": {"tools": ["refund"]}}
    report = replay(
        api, api.create_suite(checks=[POLITE, judge, command, tools]), good.upper(), bad, silent, rootless, "x"
    )
    assert list(api.statuses(report).values()) == ["pass", "fail", "missing", "missing", "missing"]
    case = api.cases(report)[0]
    calls = [{"name": "find", "arguments": {"id": 7}}, {"name": "refund", "arguments": None}]
    assert (case["kind"], case["output_metadata"], case["latency_ms"]) == ("trace", {"tool_calls": calls}, 250)
    assert [result["status"] for result in case["results"]] == ["pass", "unsupported", "unsupported", "pass"]
    assert "online scoring" in case["results"][1]["reason"]
    assert "trace replay executes nothing" in case["results"][2]["reason"]
    assert verify(api, api.bundle(report)).cases == 5


def test_a_replay_takes_1_to_500_traces(api):
    request = {"suite": {"id": api.create_suite(checks=[POLITE])["id"]}, "execution_mode": "trace_replay"}
    for count in (0, 501):
        assert "1 to 500" in api.refusal("evaluations", request | {"trace_ids": ["a"] * count})["message"]


def test_a_trace_does_not_drop_out_of_a_where_because_its_metadata_was_redacted(api):
    suite = api.create_suite(checks=[POLITE | {"where": {"user": "a@example.com"}}])
    theirs, others = (send_trace(api, "Go away", {"user": user}) for user in ("a@example.com", "nobody"))

    assert api.statuses(replay(api, suite, theirs, others), POLITE["id"]) == {theirs: "unsupported"}


def test_a_leak_check_cannot_pass_on_cleaned_text_and_tightening_applies_at_once(api):
    leak = {"scorer": "contains", "config": {"value": "@"}, "negate": True}
    checks = [{"id": "leak"}, {"id": "cleaned", "accept_redacted": True}, {"id": "part", "output": {"path": "$.text"}}]
    suite, output = api.create_suite(checks=[leak | check for check in checks]), '{"text": "Hi", "to": "a@example.com"}'
    cleaned = send_trace(api, output, {"output.mime_type": "application/json"})
    set_policy(api, bodies="full")
    whole = send_trace(api, output, {"output.mime_type": "application/json"})

    def statuses(**policy):
        set_policy(api, **policy)
        cases = api.cases(replay(api, suite, cleaned, whole))
        return [[result["status"] for result in case["results"]] for case in cases]

    assert statuses() == [["unsupported", "pass", "pass"], ["fail", "fail", "pass"]]
    assert statuses(release_to_evaluations=False) == [["unsupported"] * 3] * 2
    assert statuses(bodies="redacted", release_to_evaluations=True) == [["unsupported", "pass", "pass"]] * 2
    assert statuses(bodies="none") == [["unsupported"] * 3] * 2


def test_outputs_are_read_from_linked_traces_and_kept_from_judges(api, stranger, judge):
    suite = api.create_suite({"a": "Monday", "b": "Monday"}, [{"id": "answer", "scorer": "exact"}, judge])
    linked = zip("ab", [send_trace(api, "Monday"), send_trace(stranger, "Monday")], strict=True)
    outputs = [{"example_id": key, "trace_id": trace_id} for key, trace_id in linked]
    evaluation = api.start(suite, outputs, more=True)
    path = f"evaluations/{evaluation['id']}/outputs"
    assert api.refusal(path, {"outputs": [outputs[0] | {"trace_id": "x"}]})["code"] == "OUTPUT_CONFLICT"
    assert "not both" in api.refusal(path, {"outputs": [outputs[0] | {"output": "x"}]})["message"]
    api.post(path, {"outputs": outputs})
    api.report(evaluation)
    assert api.statuses(evaluation) == {"a": "pass", "b": "missing"}
    assert "release_to_judges" in api.cases(evaluation)[0]["results"][1]["reason"]


def test_a_trace_becomes_an_example(api):
    trace_id = send_trace(api, "No.", {"plan": "pro"})
    with api.server.app.app_context():
        examples = traces_as_examples(api.actor, [trace_id])
        with pytest.raises(Refusal, match="No trace with this id"):
            traces_as_examples(api.actor, ["absent"])
    (kept,) = api.list(f"datasets/{api.create_dataset(examples)['id']}/examples")
    assert (kept["input"], kept["expected"], kept["metadata"]["plan"]) == ("Where is my parcel?", None, "pro")


def test_a_pattern_that_hides_a_tool_call_cannot_make_a_ban_on_it_pass(api):
    set_policy(api, patterns=["^[A-Z]{4}$", r"call_\d+", "tool_use", "tool_calls"])
    refund, lookup = ({"id": f"call_{number}", "name": name} for number, name in enumerate(["refund", "lookup"]))

    def asks(**message):
        return {"gen_ai.output.messages": json.dumps([{"role": "assistant"} | message])}

    looked_up = {"gen_ai.operation.name": "execute_tool", "tool.name": "lookup", "tool.id": lookup["id"]}
    children = [
        [{"openinference.span.kind": "TOOL", "tool.name": "refund"}],
        [asks(parts=[refund | {"type": "tool_use"}])],
        [asks(tool_calls=[refund])],
        [asks(parts=[call | {"type": "tool_call"} for call in (refund, lookup)]), looked_up],
    ]
    traces = {new_trace_id(): spans for spans in children}
    send(api, *(root(key, "Done.") for key in traces), *(span(key, one) for key in traces for one in traces[key]))
    statuses = api.statuses(replay(api, api.create_suite(checks=[REFUNDS | {"negate": True}]), *traces))
    assert [statuses[key] for key in traces] == ["unsupported", "unsupported", "unsupported", "fail"]


def test_a_tool_that_an_evaluator_called_is_not_the_products(api):
    trace_id, evaluator = new_trace_id(), "00000000000000e1"
    tool = span(trace_id, {"openinference.span.kind": "TOOL", "tool.name": "refund"}, parent=evaluator)
    send(api, root(trace_id, "Done."), span(trace_id, {"openinference.span.kind": "EVALUATOR"}, id=evaluator), tool)
    assert api.statuses(replay(api, api.create_suite(checks=[REFUNDS]), trace_id)) == {trace_id: "fail"}
