from concurrent.futures import ThreadPoolExecutor

from sqlalchemy import update

from evalbook.experiments.models import Experiment
from evalbook.platform.database import changed_rows, transaction
from tests.support.api import EXACT
from tests.support.experiments import ended, experiment_body, run_experiment, with_outputs
from tests.support.site import Site

RIGHT, WRONG = {"a": "1", "b": "2"}, {"a": "1", "b": "x"}


def test_one_bad_variant_admits_none_and_is_named(api):
    suite = api.create_suite(RIGHT)
    good = with_outputs(A=RIGHT)
    refused = [
        (good | with_outputs(B={"nope": "1"}), {"budget_usd": 1}, "UNKNOWN_CASE", "Variant “B”"),
        (good | {"B": {"binding_id": 1}}, {}, "EXECUTION_MODE_MISMATCH", "Variant “B”: binding_id"),
        (good | {"B": {}}, {}, "EXECUTION_MODE_MISMATCH", "Variant “B”"),
        ({"A": {"model": "small", "messages": []}}, {}, "EXECUTION_MODE_MISMATCH", "managed_prompt"),
        (good, {"execution_mode": "http_target"}, "EXECUTION_MODE_MISMATCH", "outputs"),
        ({"A": {}}, {"execution_mode": "http_target"}, "EXECUTION_MODE_MISMATCH", "binding_id"),
        ({"A": {"more": True}}, {"execution_mode": "http_target"}, "EXECUTION_MODE_MISMATCH", "Variant “A”: more"),
        ({"A": {}}, {"execution_mode": "managed_prompt"}, "INVALID", "model"),
        (good, {"execution_mode": "trace_replay"}, "INVALID", "execution_mode"),
        (good, {"mode": "release_gate"}, "INVALID", "offline, simulation"),
        (good, {"mode": "simulation"}, "MODE_NOT_APPLICABLE", "simulation"),
        (good, {"budget_usd": 0}, "INVALID", "budget_usd"),
        (good | {" A": good["A"]}, {}, "INVALID", "Two variants"),
        ({}, {}, "INVALID", "1 to 20"),
    ]
    for variants, more, code, words in refused:
        refusal = api.refusal("experiments", experiment_body(suite, variants, **more))
        assert (refusal["code"], words in refusal["message"]) == (code, True), refusal
    assert api.list("experiments") == api.list("evaluations") == []


def test_one_key_starts_one_experiment_even_at_once(api_on_both):
    api, key = api_on_both, {"Idempotency-Key": "once"}
    body = experiment_body(api.create_suite(RIGHT), with_outputs(A=RIGHT, B=WRONG), budget_usd=1)

    with ThreadPoolExecutor(4) as pool:
        ids = set(pool.map(lambda _: api.post("experiments", body, headers=key)["id"], range(4)))

    assert (len(ids), len(api.list("evaluations"))) == (1, 2)
    assert api.refusal("experiments", body | {"name": "Other"}, headers=key)["code"] == "IDEMPOTENCY_KEY_REUSED"


def test_only_admins_start_and_cancel_and_other_projects_see_nothing(api, site, stranger):
    suite = api.create_suite(RIGHT)
    body = experiment_body(suite, with_outputs(A=RIGHT, B=WRONG))
    experiment = ended(api, api.post("experiments", body)["id"])
    path, member, visitor = f"experiments/{experiment['id']}", api.as_role("member"), site.as_role("member")

    for route in ("experiments", "experiments/estimate", f"{path}/cancel"):
        assert member.refusal(route, body)["status"] == 403
        assert stranger.refusal(route, body)["status"] == 404
    for route in ("experiments/new", "experiments/estimate", "experiments/columns/0", f"{path}/cancel"):
        assert visitor.post(route).status_code == 403
    assert api.as_role("viewer").get(path) == experiment
    assert "New experiment" not in visitor.text("experiments") + visitor.text(path)
    assert (stranger.refusal(path, method="GET")["status"], stranger.list("experiments")) == (404, [])
    assert Site(site.server, stranger.actor).get(path).status_code == 404
    theirs = experiment_body(
        stranger.create_suite(RIGHT), {"A": {"evaluation_id": experiment["variants"][0]["evaluation_id"]}}
    )
    assert stranger.refusal("experiments", theirs)["status"] == 404


def test_the_first_variant_is_the_baseline_for_no_worse_than(api, site):
    right = {str(number): "yes" for number in range(40)}
    suite = api.create_suite(right, [EXACT | {"no_worse_than": {"margin": 0.15}}], modes=["simulation"])

    experiment = run_experiment(
        api, suite, with_outputs(A=right, B=right, C=dict.fromkeys(right, "no")), mode="simulation"
    )

    assert [variant["verdict"] for variant in experiment["variants"]] == ["inconclusive", "pass", "fail"]
    report = api.report({"id": experiment["variants"][2]["evaluation_id"]})["body"]
    assert (report["mode"], report["baseline"]["evaluation_id"]) == (
        "simulation",
        experiment["variants"][0]["evaluation_id"],
    )
    assert f'experiments/{experiment["id"]}"' in site.text(f"reports/{report['evaluation_id']}")
    assert "C fixes 0 and breaks 40: worse" in site.text("experiments")


def test_a_label_that_an_admin_gave_in_the_form_can_be_a_gates_baseline(api, site):
    suite = api.create_suite([{"id": "a", "expected": "1", "output": "x"}], modes=["offline", "release_gate"])
    site.post(f"evaluations/new?suite_id={suite['id']}", {"source": "dataset", "label": "main"})
    (labelled,) = api.list("evaluations")
    api.report(labelled)

    gate = api.evaluate(suite, {"a": "1"}, mode="release_gate", subject={"build": "1"}, baseline="label:main")

    assert gate["baseline"]["evaluation_id"] == labelled["id"]


def test_one_variant_gets_a_report_and_no_comparison(api, site):
    experiment = run_experiment(api, api.create_suite(RIGHT), with_outputs(only=RIGHT))

    assert (experiment["status"], experiment["comparisons"], experiment["budget_usd"]) == ("completed", [], None)
    assert "nothing to compare" in site.text(f"experiments/{experiment['id']}")


def test_a_variant_with_more_waits_for_its_batches(api):
    body = experiment_body(api.create_suite(RIGHT), with_outputs(A=WRONG) | {"B": {"more": True}})
    experiment = api.post("experiments", body)

    late = f"evaluations/{experiment['variants'][1]['evaluation_id']}/outputs"
    api.upload(late, ("run.csv", b"id,output\na,1\nb,2\n")).raise_for_status()

    (comparison,) = ended(api, experiment["id"])["comparisons"]
    assert (comparison["pairs"], comparison["fixed"]) == (2, 1)


def test_earlier_outputs_are_copied_only_for_unchanged_inputs(api_on_both):
    api = api_on_both
    outputs = [{"example_id": key, "output": value, "latency_ms": 7, "cost_usd": 0.5} for key, value in RIGHT.items()]
    earlier = api.evaluate(api.create_suite(RIGHT), outputs)["evaluation_id"]
    suite = api.create_suite(
        [{"id": "b", "input": "reworded", "expected": "2"}, {"id": "a", "input": "a", "expected": "1"}]
    )

    experiment = run_experiment(api, suite, {"old": {"evaluation_id": earlier}} | with_outputs(new=RIGHT))

    old, new = experiment["variants"]
    assert api.statuses(old) == {"a": "pass", "b": "missing"}
    assert (experiment["comparisons"][0]["pairs"], experiment["comparisons"][0]["undecided"]) == (1, 1)
    assert (old["figures"]["median_latency_ms"], old["figures"]["cost_usd"], new["figures"]["cost_usd"]) == (
        7,
        0.5,
        None,
    )


def test_the_sweeper_concludes_an_experiment_whose_job_was_lost(api):
    experiment = run_experiment(api, api.create_suite(RIGHT), with_outputs(A=RIGHT, B=WRONG))
    # As a crash between the last report and the conclusion leaves it.
    with api.server.app.app_context(), transaction():
        changed_rows(update(Experiment).filter_by(id=experiment["id"]).values(ending=None, comparisons=[]))

    assert ended(api, experiment["id"])["comparisons"] == experiment["comparisons"] != []
