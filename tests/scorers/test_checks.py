import json

import pytest

from tests.support.api import EXACT
from tests.support.public_checks import ifeval_checks


def test_where_leaves_other_examples_outside_the_count(api):
    labels = ["Law", " law", ["Tax", "Law"], "Health", None]
    examples = [{"expected": "x", "metadata": {"Category": label} if label else {}} for label in labels]
    suite = api.create_suite(examples, [EXACT | {"where": {"category": "Law"}}])

    body = api.evaluate(suite, {"1": "x", "2": "x", "3": "x", "4": "wrong"})

    assert api.statuses(body) == {"1": "pass", "2": "pass", "3": "pass"}
    assert (body["verdict"], body["evidence"]["complete"]) == ("pass", True)


def test_all_of_an_examples_own_checks_must_hold(api):
    own = [{"id": "rules", "scorer": "contains", "config": {"value": word}} for word in ("a", "b")]
    suite = api.create_suite([{"checks": own}, {"checks": own}, {}], [{"id": "rules", "per_example": True}])

    body = api.evaluate(suite, {"1": "a b", "2": "a", "3": ""})

    assert api.statuses(body, "rules") == {"1": "pass", "2": "fail"}


def test_confidence_decides_by_the_interval(api):
    checks = [
        EXACT | {"id": name, "min_pass_rate": rate, "confidence": 0.95} for name, rate in (("low", 0.6), ("high", 0.8))
    ]
    suite = api.create_suite([{"expected": "x"}] * 20, checks)

    body = api.evaluate(suite, {str(number): "x" if number <= 17 else "y" for number in range(1, 21)})

    assert [check["status"] for check in body["checks"]] == ["pass", "inconclusive"]
    assert body["checks"][1]["interval"] == pytest.approx([0.640, 0.948], abs=5e-4)
    assert body["verdict"] == "inconclusive"


def test_a_graded_scorer_reports_its_mean_over_examples(api):
    suite = api.create_suite([{}, {}], [{"id": "s", "scorer": "score", "config": {"min": 0.5}}])
    scores = {("1", 1): 0, ("1", 2): 1, ("2", 1): 0.9}
    outputs = [{"example_id": key, "repeat": repeat, "output": score} for (key, repeat), score in scores.items()]

    (check,) = api.evaluate(suite, outputs, repeats=2)["checks"]

    assert check["mean_score"] == pytest.approx(0.7)
    assert (check["counts"]["missing"], check["pass_rate"]) == (1, 0.5)


def test_a_check_of_the_subject_scores_its_json_once(api):
    check = EXACT | {"scope": "subject", "output": {"path": "$.model"}, "config": {"value": "small"}}
    suite = api.create_suite(checks=[check])

    bodies = [api.evaluate(suite, subject=subject) for subject in ({"model": "small"}, {"model": "big"}, {})]

    assert [body["checks"][0]["status"] for body in bodies] == ["pass", "fail", "missing"]
    assert (bodies[0]["dataset"], bodies[0]["checks"][0]["assurance"]) == (None, "reported")


def test_ifeval_gives_its_counts_for_each_rule(api, shared_data):
    def read(name):
        return map(json.loads, (shared_data / "ifeval" / name).read_text().splitlines())

    responses = {row["prompt"]: row["response"] for row in read("gpt4_responses.jsonl")}
    examples = [
        {
            "id": row["key"],
            "input": row["prompt"],
            "checks": [
                c for rule in zip(row["instruction_id_list"], row["kwargs"], strict=True) for c in ifeval_checks(*rule)
            ],
        }
        for row in read("input_data.jsonl")
    ]
    wanted = {
        "no_comma": (44, 66),
        "json": (11, 17),
        "fenced_json": (17, 17),
        "keywords": (38, 39),
        "forbidden": (42, 49),
        "ending": (22, 26),
    }
    suite = api.create_suite(examples, [{"id": name, "per_example": True} for name in wanted])

    body = api.evaluate(suite, {example["id"]: responses[example["input"]] for example in examples})

    assert {c["id"]: (c["counts"]["pass"], sum(c["counts"].values())) for c in body["checks"]} == wanted
