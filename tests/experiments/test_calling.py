"""Experiments that call endpoints, models and judges."""

import json
import subprocess
import sys
import threading
from pathlib import Path

import pytest
import requests

from evalbook.demo import step_10_support_assistant, step_20_experiment
from evalbook.rules.refusal import Refusal
from evalbook.targets.manage import update_target
from evalbook.targets.models import Binding
from tests.support.api import EXACT
from tests.support.experiments import ended, examples_listed, experiment_body, run_experiment, with_outputs
from tests.support.fake_endpoints import Response, completion, verdict
from tests.support.server import wait_for

ECHOED = {f"q{number}": f"q{number}" for number in range(10)}
PRICED = {"prices": {"input": 10, "output": 100}, "parameters": {"max_tokens": 10}}
# What the fake's 100 input and 10 output tokens cost at those prices.
CALL_USD = 0.002
JUDGE = {"id": "good", "scorer": "judge", "config": {"model": "judge", "rubric": "It is polite."}}


def prompt(text):
    return {"model": "small", "messages": [{"role": "user", "content": text}]}


def test_endpoints_are_called_once_per_repeat_and_errors_are_left_out_openly(api, site, endpoint):
    steady = endpoint()
    shaky = endpoint(lambda request: Response(status=500) if request.json["input"] == "q3" else {"output": "q1"})
    variants = {"A": {"binding_id": steady.binding(api)["id"]}, "B": {"binding_id": shaky.binding(api)["id"]}}
    body = experiment_body(api.create_suite(ECHOED), variants, execution_mode="http_target", repeats=2)

    assert api.post("experiments/estimate", body)["calls"] == 40
    assert steady.requests == []
    experiment = ended(api, api.post("experiments", body)["id"])

    assert len({request.id for request in steady.requests + shaky.requests}) == len(steady.requests) * 2 == 40
    (found,) = experiment["comparisons"]
    assert (found["pairs"], found["broken"], found["undecided"], found["conclusion"]) == (9, 8, 1, "worse")
    path = f"experiments/{experiment['id']}"
    assert examples_listed(site, path, change="undecided") == ["q3"]
    for words in ("Left out: 1 undecided.", "Pass rate against median latency"):
        assert words in site.text(path)


def test_one_budget_holds_across_variants_and_judges(api, site, endpoint):
    model, judge = endpoint(lambda request: completion(request.message)), endpoint(lambda _: verdict(True))
    model.model(api, **PRICED), judge.model(api, "judge", **PRICED)
    suite = api.create_suite(ECHOED, [EXACT, JUDGE])
    variants = {"A": prompt("{{ input }}"), "B": prompt("{{ input }}!")}

    whole = run_experiment(api, suite, variants, execution_mode="managed_prompt", budget_usd=1)

    assert whole["committed_usd"] == pytest.approx(40 * CALL_USD)
    figures = whole["variants"][1]["figures"]
    assert (figures["cost_usd"], figures["judge_cost_usd"]) == pytest.approx((10 * CALL_USD, 10 * CALL_USD))
    text = site.text(f"experiments/{whole['id']}")
    assert "<strong>$0.080</strong> of the $1.00 budget" in text
    assert "against cost of 1,000 outputs" in text

    # Either variant alone, with its judge, would fit in this.
    short = run_experiment(api, suite, variants, execution_mode="managed_prompt", budget_usd=0.06)

    spent = (len(model.requests) + len(judge.requests) - 40) * CALL_USD
    assert 0 < spent == pytest.approx(short["committed_usd"])
    assert spent <= 0.06
    assert (
        sum(variant["progress"]["undecided"] for variant in short["variants"]) or short["comparisons"][1]["undecided"]
    )
    assert "undecided" in site.text(f"experiments/{short['id']}", check="good")


def test_a_budget_that_cannot_be_enforced_is_refused_before_any_call(api, endpoint):
    endpoint().model(api)
    body = experiment_body(api.create_suite(ECHOED), {"A": prompt("{{ input }}")}, execution_mode="managed_prompt")

    assert api.post("experiments/estimate", body)["cost_usd"] is None
    for route in ("experiments", "experiments/estimate"):
        assert api.refusal(route, body | {"budget_usd": 1})["code"] == "BUDGET_NOT_ENFORCEABLE"


def test_a_pairwise_judge_decides_by_wins_and_losses(api, site, endpoint):
    def prefer_longer(request):
        a, b = (len(request.case[name]) for name in ("output_a", "output_b"))
        return completion(json.dumps({"reason": "Longer.", "winner": "A" if a >= b else "B"}))

    endpoint(prefer_longer).model(api, "judge")
    suite = api.create_suite(ECHOED, [JUDGE | {"scorer": "pairwise"}])
    plain = dict.fromkeys(ECHOED, "so so")

    experiment = run_experiment(
        api, suite, with_outputs(A=plain, B=dict.fromkeys(ECHOED, "far longer") | {"q4": "no"}, C=plain)
    )

    longer, same = experiment["comparisons"]
    assert longer["sentence"].startswith("B wins 9, loses 1 and ties 0: better by 80 points")
    assert longer["p_adjusted"] == pytest.approx(2 * 22 / 1024)
    assert (same["fixed"], same["consistent"], same["conclusion"]) == (0, 0, "no_clear_difference")
    assert examples_listed(site, f"experiments/{experiment['id']}", change="broken") == ["q4"]


def test_a_running_experiment_shows_its_progress_and_can_be_cancelled(api, site, endpoint):
    released = threading.Event()
    quick, stuck = endpoint(), endpoint(lambda _: released.wait(60) and {"output": ""})
    variants = {
        "A": {"binding_id": quick.binding(api)["id"]},
        "B": {"binding_id": stuck.binding(api, concurrency=1)["id"]},
    }
    started = api.post("experiments", experiment_body(api.create_suite(ECHOED), variants, execution_mode="http_target"))
    path, polling = f"experiments/{started['id']}", {"HX-Request": "true"}
    wait_for(lambda: stuck.requests and api.get(path)["variants"][0]["verdict"])

    assert (api.get(path)["status"], api.get(path)["comparisons"]) == ("running", [])
    assert "Running: 10 of 20 cases" in site.get(path, headers=polling).text
    site.post(f"{path}/cancel")
    released.set()

    experiment = ended(api, started["id"])
    assert [one["status"] for one in (experiment, *experiment["variants"])] == ["cancelled", "completed", "cancelled"]
    assert site.get(path, headers=polling).headers["HX-Redirect"].endswith(path)
    assert "B ended early, because the experiment was cancelled." in site.text(path)


def test_the_prompt_form_is_prefilled_estimated_refused_in_place_and_started_once(api, site, endpoint):
    model = endpoint(lambda request: completion(request.message))
    model.model(api, **PRICED)
    form = {
        "suite_id": api.create_suite(ECHOED)["id"],
        "execution_mode": "managed_prompt",
        "repeats": 2,
        "form_key": "k",
    }
    for prefix in ("variants.0.", "variants.5."):
        typed = {"model": "small", "messages.0.role": "system", "messages.0.content": "", "temperature": "0.5"}
        typed |= {"messages.1.role": "user", "messages.1.content": "Say\r\n{{ input }}"}
        typed |= {"parameter_name": "seed", "parameter_value": "7"}
        form |= {prefix + name: value for name, value in typed.items()}

    prefilled = site.post("experiments/new", form | {"prefill": "1"}).text
    assert "Say\n{{ input }}</textarea>" in prefilled
    assert "<strong>40 calls</strong>" in prefilled
    assert "over the budget" in site.post("experiments/estimate", form | {"budget_usd": "0.001"}).text
    assert "variants.5.messages.2.content" in site.post("experiments/new", form | {"action": "variants.5.add"}).text
    refused = site.post("experiments/new", form | {"variants.5.messages.1.content": "{{ expected }}"})
    assert refused.status_code == 422
    assert 'aria-invalid="true">\n{{ expected }}</textarea>' in refused.text
    assert (api.list("experiments"), model.requests) == ([], [])

    (url,) = {site.post("experiments/new", form).url for _ in range(2)}

    assert ended(api, url.rpartition("/")[2])["name"] == "A vs B"
    sent = min((request.json for request in model.requests), key=str)
    assert (sent["messages"], sent["temperature"], sent["seed"]) == ([{"role": "user", "content": "Say\nq0"}], 0.5, 7)
    assert len(model.requests) == 40


def test_the_sample_endpoint_runs_by_itself():
    script = Path(__file__).parents[2] / "examples/demo/endpoint.py"
    with subprocess.Popen([sys.executable, script, "0"], stdout=subprocess.PIPE, text=True) as process:
        try:
            url = next(word for word in process.stdout.readline().split() if word.startswith("http")).rstrip(",")
            reply = requests.post(url, json={"input": "how long does standard delivery take"}, timeout=30).json()
        finally:
            process.terminate()
    assert "3 to 5 working days" in reply["output"]


def test_the_demo_really_calls_its_endpoint_and_allows_nobody_else_to(api):
    # Unlike the server, this application allows no host.
    with api.server.app.app_context():
        step_10_support_assistant.add(api.actor)
        step_20_experiment.add(api.actor)
        with pytest.raises(Refusal) as refused:
            update_target(api.actor, api.actor.get(Binding, api.list("bindings")[0]["id"]), {})

    (experiment,) = api.list("experiments")

    assert (experiment["status"], experiment["execution_mode"]) == ("completed", "http_target")
    assert [one["conclusion"] for one in experiment["comparisons"] if one["check"] == "key-fact"] == [
        "better",
        "better",
    ]
    assert [variant["figures"]["outputs"] for variant in experiment["variants"]] == [120] * 3
    assert refused.value.code == "ADDRESS_NOT_ALLOWED"
