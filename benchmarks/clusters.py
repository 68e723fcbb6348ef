"""Clustering failures: a report's, and a judge's reasons of which hardly two are the same."""

import time

from benchmarks.support.trial import Trial
from evalbook.proposals.grouping import cluster_failures
from tests.support.plantings import plant

ROWS = 10_000


def run(trial: Trial) -> None:
    random, rows = trial.random, trial.rows
    sizes = (rows // 2, rows // 3, rows - rows // 2 - rows // 3)
    noise = ["".join(random.choices("bcdfghklmnprst", k=5)) for _ in range(5_000)]

    judged = [failure for _, failure in plant("paraphrases", sizes, random)][:10_000]
    for failure in judged:
        failure.reason += f" {' '.join(random.sample(noise, 2))}"
    started = time.perf_counter()
    found = cluster_failures(judged)
    trial.note("a judge's distinct reasons", "function", time.perf_counter() - started, target=5)
    assert len(found) < 10, [cluster.label for cluster in found]

    planted = [failure for _, failure in plant("exact", sizes, random)]
    examples = [
        {"id": one.key, "input": " ".join(random.sample(noise, 30)), "expected": one.reason.split("”")[0].split("“")[1]}
        for one in planted
    ]
    with trial.serving() as api:
        body = api.evaluate(api.create_suite(examples), {one.key: one.output for one in planted})
        scope = {"scope": "report", "scope_id": body["evaluation_id"]}
        with trial.timing("a report's clusters", target=5):
            answer = api.get("clusters", **scope)
        assert len(answer["clusters"]) == 3, answer
        assert abs(answer["failures"] - rows) <= rows // 100
        with trial.timing("draft a proposal"):
            proposal = api.post("proposals", scope | {"key": answer["clusters"][0]["key"]})
        trial.page("a proposal", f"proposals/{proposal['id']}", "Suite")
