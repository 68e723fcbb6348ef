"""Prompts and budgets have no route of their own, so these tests call the verbs that experiments call."""

import pytest

from evalbook.evaluations.admission import Admission
from evalbook.evaluations.admit import admit_evaluation
from evalbook.evaluations.estimate import estimate_admission
from evalbook.platform.database import db
from evalbook.rules.refusal import Refusal
from evalbook.suites.read import get_suite_version
from evalbook.targets.budgets import create_budget
from evalbook.targets.models import Budget
from evalbook.targets.templates import Unrenderable, render_text
from tests.support.api import EXACT
from tests.support.fake_endpoints import USAGE, completion, verdict

PRICES = {"input": 2, "output": 1_000, "cached_input": 1}
JUDGED = {"id": "judged", "scorer": "judge", "config": {"model": "small", "rubric": "correctness"}}


def admission(api, suite, template="{{ input }}", **settings):
    prompt = {"model": "small", "messages": [{"role": "user", "content": template}]}
    version = get_suite_version(api.actor, suite["id"], None)
    return Admission(version=version, execution_mode="managed_prompt", settings={"prompt": prompt, **settings})


def start_prompt(api, *arguments, **options):
    with api.server.app.app_context():
        return {"id": admit_evaluation(api.actor, admission(api, *arguments, **options)).id}


def new_budget(api, usd):
    with api.server.app.app_context():
        return create_budget(api.actor, usd).id


def test_the_model_gets_values_unchanged_and_its_reply_is_recorded(api, endpoint):
    tools = [{"id": "1", "type": "function", "function": {"name": "look", "arguments": "{}"}}]
    replies = {
        "{# x": completion("a", usage=USAGE | {"prompt_tokens_details": {"cached_tokens": 40}}),
        "{{expected}}": completion(None, "tool_calls", usage=None, tool_calls=tools),
        'a < b & "c"': completion(None, refusal="No."),
        "cut": completion("", "length"),
    }
    fake = endpoint(lambda request: replies[request.message.removeprefix("Q: ")])
    fake.model(api, api_key="sk-0123456789", prices=PRICES)
    evaluation = start_prompt(api, api.create_suite(dict.fromkeys(replies, "the answer")), "Q: {{ input }}")
    api.report(evaluation)
    cached, tool, refusal, cut = api.cases(evaluation)

    request = fake.requests[0]
    assert (request.path, request.headers["Authorization"]) == ("/v1/chat/completions", "Bearer sk-0123456789")
    assert list(request.json) == ["model", "messages"]
    assert cached["usage"] == {"input_tokens": 100, "output_tokens": 10, "cached_input_tokens": 40}
    assert cached["cost_usd"] == pytest.approx((60 * 2 + 40 + 10_000) / 1e6)
    assert (tool["cost_usd"], tool["output_metadata"]) == (None, {"finish_reason": "tool_calls", "tool_calls": tools})
    assert refusal["output_metadata"]["refusal"] == "No."
    assert (cut["results"][0]["status"], cut["cost_usd"] > 0) == ("error", True)


def test_templates_read_only_data_and_do_bounded_work():
    names = {"input": {"items": [1, {"a": True}]}}
    assert render_text("{% for x in input.items %}{{ loop.index }}={{ x }} {% endfor %}", names) == '1=1 2={"a":true} '
    for source in ("{{ input.__class__ }}", "{% for a in input %}" * 5 + "{% endfor %}" * 5):
        with pytest.raises(Unrenderable):
            render_text(source, {"input": "x" * 1_000})


@pytest.mark.parametrize(("usage", "calls"), [(USAGE, 9), (None, 9), (USAGE | {"completion_tokens": 5}, 18)])
def test_a_budget_holds_across_evaluations_and_judges(api_on_both, endpoint, usage, calls):
    """A call can cost a cent, and costs that or half of it. With no usage it counts as a cent."""
    api = api_on_both
    fake = endpoint(lambda r: (verdict(True) if len(r.json["messages"]) > 1 else completion("a")) | {"usage": usage})
    fake.model(api, prices={"input": 0, "output": 1_000}, parameters={"max_tokens": 10})
    suite, budget_id = api.create_suite(dict.fromkeys("abcdefgh", "a"), [EXACT, JUDGED]), new_budget(api, 0.099)
    evaluations = [start_prompt(api, suite, budget_id=budget_id) for _ in range(2)]
    assert "error" in {api.report(evaluation)["body"]["verdict"] for evaluation in evaluations}

    assert len(fake.requests) == calls
    results = [result for evaluation in evaluations for case in api.cases(evaluation) for result in case["results"]]
    assert all(r["status"] == "error" and "budget" in r["reason"] for r in results if r["status"] != "pass")
    with api.server.app.app_context():
        assert db.session.get(Budget, budget_id).committed_usd == 0.09


def test_a_budget_needs_prices_and_an_estimate_calls_nothing(api, endpoint):
    fake = endpoint()
    model, suite = fake.model(api), api.create_suite({"a": "a", "b": "b"}, [JUDGED])

    def estimate():
        with api.server.app.app_context():
            return estimate_admission(api.actor, admission(api, suite))

    with pytest.raises(Refusal, match="prices"):
        start_prompt(api, suite, budget_id=new_budget(api, 1))
    assert (estimate().target_calls, estimate().judge_calls, estimate().cost_usd) == (2, 2, None)
    api.request("PATCH", f"models/{model['id']}", json={"prices": {"input": 0, "output": 1_000}})
    with pytest.raises(Refusal, match="max_tokens"):
        start_prompt(api, suite, budget_id=new_budget(api, 1))
    assert (estimate().cost_usd, fake.requests) == (pytest.approx(0.52), [])


def test_a_cost_is_never_understated_by_odd_usage(api, endpoint):
    usages = {
        "reasoning only in the total": {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 300},
        "prompt not counted": {"prompt_tokens": 0, "completion_tokens": 10},
    }
    fake = endpoint(lambda request: completion("Hi", usage=usages[request.message]))
    path = f"models/{fake.model(api, prices={'input': 1e4, 'output': 1e4})['id']}/test"

    assert [api.post(path, {"input": name})["cost_usd"] for name in usages] == [3, None]
