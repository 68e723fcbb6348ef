"""Clustering a report's failures through the API, and a judge's reasons of which hardly two are the same."""

import random
from collections.abc import Iterator
from pathlib import Path

from benchmarks.support.measure import Figure, serving, timed
from evalbook.proposals.grouping import cluster_failures
from tests.proposals.plantings import plant
from tests.support.api import Api

SIZES = (10_000,)


def run(folder: Path, rows: int) -> Iterator[Figure]:
    rng, sizes = random.Random(0), (rows // 2, rows // 3, rows - rows // 2 - rows // 3)
    noise = ["".join(rng.choices("bcdfghklmnprst", k=5)) for _ in range(5_000)]

    judged = [failure for _, failure in plant("paraphrases", sizes, rng)][:10_000]
    for failure in judged:
        failure.reason += f" {' '.join(rng.sample(noise, 2))}"
    found, seconds = timed(lambda: cluster_failures(judged))
    assert len(found) < 10, [cluster.label for cluster in found]
    yield Figure("10,000 distinct reasons of a judge", seconds, "s", 5)

    planted = [failure for _, failure in plant("exact", sizes, rng)]
    examples = [
        {"id": one.key, "input": " ".join(rng.sample(noise, 30)), "expected": one.reason.split("”")[0].split("“")[1]}
        for one in planted
    ]
    with serving(folder) as server:
        api = Api(server, server.new_project())
        body = api.evaluate(api.create_suite(examples), {one.key: one.output for one in planted})
        answer, seconds = timed(lambda: api.get("clusters", scope="report", scope_id=body["evaluation_id"]))
        assert len(answer["clusters"]) == 3, answer
        assert abs(answer["failures"] - rows) <= rows // 100
        yield Figure("clusters of a report, first request", seconds, "s", 5)
