import json
import random
from dataclasses import replace

import pytest
from sqlalchemy import select

from evalbook.api.clusters import ClusteringAnswer, FailureAnswer
from evalbook.platform.database import db
from evalbook.proposals import of_evaluations, sampling
from evalbook.proposals.clusters import find_clusters
from evalbook.proposals.grouping import cluster_failures
from evalbook.reports.models import ReportCount
from tests.support.plantings import PLANTINGS, plant
from tests.support.proposals import IN_CENTS, NUMBER, TOTALS, clusters
from tests.support.public_checks import ifeval_checks
from tests.support.server import wait_for
from tests.support.site import Site
from tests.support.spans import send_trace


@pytest.mark.parametrize("sizes", [(334, 333, 333), (700, 250, 50), (60, 140, 800)])
@pytest.mark.parametrize("name", PLANTINGS)
def test_three_planted_kinds_among_a_thousand_are_three_clusters(name, sizes):
    planted = plant(name, sizes, random.Random(sizes[0]))
    kinds = {failure.key: kind for kind, failure in planted}

    found = cluster_failures([failure for _, failure in planted])

    assert sorted(sorted({kinds[one.key] for one in cluster.failures}) for cluster in found) == [[0], [1], [2]], [
        (cluster.label, len(cluster.failures)) for cluster in found
    ]


@pytest.mark.parametrize("name", ["sql", "tracebacks", "numbers", "exact"])
def test_one_kind_is_one_cluster_and_order_changes_nothing(name):
    rng = random.Random(1)
    assert len(cluster_failures([replace(one, input="") for _, one in plant(name, (0, 0, 300), rng)])) == 1
    failures = [failure for _, failure in plant(name, (50, 30, 20), rng)]
    assert cluster_failures(failures) == cluster_failures(rng.sample(failures, len(failures)))


def test_words_from_a_trace_never_label_a_cluster_that_has_no_trace():
    def from_its_source(kind, failure):
        reason = "The tone is rude, curt, cold and sarcastic" + (" to Zelda" if kind == 0 else "")
        return replace(failure, reason=reason, is_prose=True, from_trace=kind == 0)

    found = cluster_failures([from_its_source(*pair) for pair in plant("inputs", (60, 20, 20), random.Random(1))])

    assert not [one.label for one in found if "Zelda" in one.label and not any(f.from_trace for f in one.failures)]


def _rows(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_gsm8k_failures_fall_into_kinds_of_arithmetic_mistake(api, shared_data):
    rows = dict(enumerate(_rows(shared_data / "gsm8k" / "model_solutions.jsonl"), 1))
    examples = [{"id": n, "input": row["question"], "expected": row["ground_truth"]} for n, row in rows.items()]
    suite = api.create_suite(examples, [NUMBER | {side: {"regex": "A: *(.+)"} for side in ("output", "expected")}])
    body = api.evaluate(suite, {n: row["175b_finetuning"]["solution"] for n, row in rows.items()})

    found = {one["label"]: one["size"] for one in clusters(api, "report", body["evaluation_id"])}

    print(found)
    assert sum(found.values()) == 1319 - 458
    assert len(found) <= 10
    assert found["The number is double or half the expected one"] > 30
    assert found["A fraction where a whole number is expected"] > 30
    assert [size for label, size in found.items() if "A: *(.+)" in label] == [5]


def test_ifeval_failures_fall_into_the_instructions_that_were_broken(api, shared_data):
    responses = {row["prompt"]: row["response"] for row in _rows(shared_data / "ifeval" / "gpt4_responses.jsonl")}
    examples = []
    for row in _rows(shared_data / "ifeval" / "input_data.jsonl"):
        rules = zip(row["instruction_id_list"], row["kwargs"], strict=True)
        checks = [check | {"id": "rules"} for rule in rules for check in ifeval_checks(*rule)]
        examples.append({"id": row["key"], "input": row["prompt"], "checks": checks})
    suite = api.create_suite(examples, [{"id": "rules", "per_example": True}])
    body = api.evaluate(suite, {example["id"]: responses[example["input"]] for example in examples})

    found = {one["label"]: one["size"] for one in clusters(api, "report", body["evaluation_id"])}

    print(found)
    assert len(found) <= 8
    assert [size for label, size in found.items() if "“,”" in label] == [22]
    assert found["The JSON is inside a Markdown fence"] == 6


def test_trends_and_cases_of_a_report_and_of_a_suite(api_on_both):
    api = api_on_both
    suite = api.create_suite(TOTALS, [NUMBER])
    first = api.evaluate(suite, TOTALS | {"o11": ""})["evaluation_id"]
    second = api.evaluate(suite, IN_CENTS)["evaluation_id"]

    [cents] = clusters(api, "report", second)
    assert (cents["label"], cents["size"]) == ("The number is off by a power of ten", 5)
    assert (cents["trend"]["direction"], cents["trend"]["points"]) == ("new", [[f"#{first}", 0], [f"#{second}", 5]])
    cases = api.list("clusters/cases", scope="report", scope_id=second, key=cents["key"])
    assert sorted(case["example_id"] for case in cases) == ["o0", "o1", "o2", "o3", "o4"]
    over_time = [(one["label"], one["trend"]["direction"]) for one in clusters(api, "suite", suite["id"])]
    assert over_time == [(cents["label"], "new"), ("The output is empty", "gone")]


def test_a_cluster_is_not_rising_in_a_run_that_fails_less(api):
    suite = api.create_suite(TOTALS, [NUMBER])
    runs = [api.evaluate(suite, TOTALS | {f"o{n}": "" for n in empty}) for empty in ([0, 1, 2], [2, 3], [3, 4, 5])]

    trends = [clusters(api, "report", run["evaluation_id"])[0]["trend"] for run in runs[1:]]

    assert [trend["direction"] for trend in trends] == ["unknown", "rising"]
    assert trends[0]["sentence"].startswith("1 of 2 of these examples passed")


def test_past_the_bound_a_sample_gives_estimates(api_on_both, monkeypatch):
    api, totals = api_on_both, {f"o{n}": str(101 + n) for n in range(900)}
    outputs = {key: f"-{total}" if n % 3 else "" for n, (key, total) in enumerate(totals.items())}
    evaluation_id = api.evaluate(api.create_suite(totals, [NUMBER]), outputs)["evaluation_id"]
    monkeypatch.setattr(sampling, "MOST_CASES", 150)

    with api.server.app.app_context():
        found = find_clusters(api.actor, "report", evaluation_id).clusters

    assert sum(len(cluster.failures) for cluster in found) == pytest.approx(150, abs=5)
    assert [cluster.size for cluster in found] == pytest.approx([600, 300], rel=0.1)


def test_many_failures_are_grouped_once_by_a_job_and_give_the_same_answers(api_on_both, monkeypatch):
    api, site = api_on_both, Site(api_on_both.server, api_on_both.actor)
    totals = {f"o{n}": str(101 + 7 * n) for n in range(of_evaluations.FEW_CASES + 1)}
    suite = api.create_suite(totals, [NUMBER])
    api.evaluate(suite, totals)
    wrong = {key: f"-{total}" if key.endswith("3") else f"{total}00" for key, total in totals.items()}
    number = api.evaluate(suite, wrong)["evaluation_id"]
    monkeypatch.setattr(of_evaluations, "FEW_CASES", len(totals))

    for scope, scope_id in (("report", number), ("suite", suite["id"])):
        path = f"reports/{number}/clusters" if scope == "report" else f"clusters/suite/{scope_id}"
        assert "Grouping the failures" in site.text(path)
        wait_for(lambda path=path: "HX-Refresh" in site.get(path, headers={"HX-Request": "true"}).headers)
        assert "The number has the wrong sign" in site.text(path)
        with api.server.app.app_context():
            afresh = find_clusters(api.actor, scope, scope_id)
        assert api.get("clusters", scope=scope, scope_id=scope_id) == json.loads(ClusteringAnswer().dumps(afresh))
        cases = api.list("clusters/cases", scope=scope, scope_id=scope_id, key=afresh.clusters[1].key)
        assert cases == FailureAnswer(many=True).dump(afresh.clusters[1].failures)
        assert {one["reason"].split()[-1] for one in cases} == {f"{one}." for one in wrong.values() if one[0] == "-"}


def test_clusters_that_hold_a_trace_are_not_kept(api, monkeypatch):
    suite = api.create_suite(checks=[{"id": "short", "scorer": "exact", "config": {"value": "A seal"}}])
    body = api.evaluate(suite, execution_mode="trace_replay", trace_ids=[send_trace(api, "A walrus")])
    monkeypatch.setattr(of_evaluations, "FEW_CASES", 0)

    with api.server.app.app_context():
        found = [find_clusters(api.actor, "report", body["evaluation_id"]) for _ in range(2)]
        kept = db.session.scalars(select(ReportCount.answer).filter_by(evaluation_id=body["evaluation_id"])).all()

    assert (["walrus" in one.clusters[0].typical[0].reason for one in found], kept) == ([True, True], [{}])


def test_odd_text_is_shown_as_text_and_other_projects_see_nothing(api, site, stranger):
    odd = ["<script>alert(1)</script>", "a\0b", "x\udc00", "\\" * 700, "\udc00" * 300, {"a": ["\n" * 600]}, None, "“”"]
    examples = [{"id": f"e{n}", "input": value, "expected": "right"} for n, value in enumerate(odd * 3)]
    suite = api.create_suite(examples)
    evaluation_id = api.evaluate(suite, {one["id"]: one["input"] for one in examples})["evaluation_id"]

    found = clusters(api, "report", evaluation_id)
    assert sum(one["size"] for one in found) == len(examples)
    pages = [f"reports/{evaluation_id}/clusters", f"clusters/suite/{suite['id']}"]
    for one in found:
        proposal = api.post("proposals", {"scope": "report", "scope_id": evaluation_id, "key": one["key"]})
        pages += [f"clusters/report/{evaluation_id}/{one['key']}", f"proposals/{proposal['id']}"]
    for path in pages:
        assert "<script>alert" not in site.text(path)
    for path in (f"clusters?scope=report&scope_id={evaluation_id}", f"proposals/{proposal['id']}"):
        assert stranger.refusal(path, method="GET")["status"] == 404
