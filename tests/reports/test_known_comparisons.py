"""Public model outputs whose figures are known."""

import json

import pytest

from evalbook.rules.comparisons import comparison_sentence
from tests.support.bundles import verify


def numbered(values):
    return {str(number): value for number, value in enumerate(values)}


def test_gsm8k_the_weaker_system_is_not_passed_as_no_worse(api, shared_data):
    rows = [json.loads(line) for line in (shared_data / "gsm8k/model_solutions.jsonl").read_text().splitlines()]
    last = {"regex": "A: *(.+)"}
    check = {"id": "answer", "scorer": "number", "output": last, "expected": last, "no_worse_than": {"margin": 0.01}}
    suite = api.create_suite(numbered(row["ground_truth"] for row in rows), [check])
    weak, strong = (numbered(row[name]["solution"] for row in rows) for name in ("175b_finetuning", "6b_verification"))

    first = api.evaluate(suite, weak, label="main", baseline="label:main")
    better = api.evaluate(suite, strong, label="main", baseline="label:main")
    worse = api.evaluate(suite, weak, baseline="label:main")

    assert [body["verdict"] for body in (first, better, worse)] == ["inconclusive", "pass", "fail"]
    comparison = better["checks"][0]["comparison"]
    assert (comparison["difference"], comparison["p_value"]) == pytest.approx((0.043215, 0.00315066), rel=2e-5)
    assert comparison_sentence(comparison, "B") == "B fixes 209 and breaks 152: better by 4.3 points (1.5 to 7.1)."
    assert comparison_sentence(worse["checks"][0]["comparison"]).endswith("worse by 4.3 points (1.5 to 7.1).")
    content = api.bundle(better)
    assert verify(api, content).cases_not_scored_again == 0

    # The baseline's bundle alone gives the same comparison.
    reference = api.upload("baselines", ("first.zip", api.bundle(first))).json()["reference"]
    assert api.evaluate(suite, strong, baseline=reference)["checks"][0]["comparison"] == comparison


def test_wmt22_corpus_scores_and_paired_segment_chrf(api, shared_data):
    def lines(name):
        return numbered((shared_data / "wmt22-de-en" / name).read_text().removesuffix("\n").split("\n"))

    suite = api.create_suite(lines("ref.A.en"), [{"id": name, "scorer": name} for name in ("chrf", "bleu")])
    promt = api.start(suite, lines("hyp.PROMT.en"))
    online = api.evaluate(suite, lines("hyp.Online-G.en"), baseline=promt["id"])

    for body, published in ((api.report(promt)["body"], [57.7759, 32.5068]), (online, [58.6736, 33.6525])):
        assert [100 * check["metrics"]["corpus_score"] for check in body["checks"]] == pytest.approx(
            published, abs=5e-5
        )
    chrf = online["checks"][0]
    found = chrf["comparison"]
    figures = [chrf["mean_score"], found["baseline_mean"], found["difference"], *found["interval"]]
    assert [100 * figure for figure in figures] == pytest.approx([57.9231, 57.2056, 0.7175, 0.3037, 1.1314], abs=5e-5)
    assert (found["method"], found["conclusion"], found["p_value"]) == (
        "paired_t",
        "better",
        pytest.approx(0.000687, abs=5e-7),
    )


def test_tau_bench_pass_hat_k_and_tool_calls(api, site, shared_data):
    trials = json.loads((shared_data / "tau-bench/gpt-4o-airline.json").read_text())
    checks = [
        {"id": "reward", "scorer": "score", "config": {"min": 1}, "output": {"path": "reward"}},
        {"id": "lookup", "scorer": "tool_used", "config": {"tools": "get_user_details"}},
    ]
    suite = api.create_suite(numbered([None] * 50), checks)
    outputs = [{"example_id": str(one["task_id"]), "repeat": one["trial"] + 1, "output": one} for one in trials]

    body = api.evaluate(suite, outputs, repeats=4)

    reward, lookup = body["checks"]
    assert list(reward["metrics"]["pass_hat_k"].values()) == pytest.approx([0.42, 0.273333, 0.22, 0.2], abs=1e-6)
    assert list(reward["metrics"]["pass_at_k"].values()) == pytest.approx([0.42, 0.566667, 0.66, 0.72], abs=1e-6)
    assert (reward["metrics"]["flaky"]["count"], len(reward["metrics"]["flaky"]["examples"])) == (26, 10)
    used = sum(any(message.get("name") == "get_user_details" for message in one["traj"]) for one in trials)
    assert (lookup["counts"]["pass"], lookup["counts"]["fail"]) == (used, 200 - used)
    assert "26 flaky examples" in site.text(f"reports/{body['evaluation_id']}")
