"""Two variants' outputs scored by three checks and compared, then the experiment's page."""

import json
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from benchmarks.support.measure import Figure, serving, timed
from benchmarks.support.workload import CHECKS, Workload
from tests.support.api import Api
from tests.support.experiments import ended, experiment_body, with_outputs
from tests.support.site import Site

SIZES = (10_000,)


def run(folder: Path, rows: int) -> Iterator[Figure]:
    workload = Workload(rows)
    examples = [{name: row[name] for name in ("id", "input", "expected")} for row in workload.rows]
    perfect, spoilt = ({row["id"]: row[name] for row in workload.rows} for name in ("expected", "output"))
    with serving(folder) as server:
        actor = server.new_project()
        api, site = Api(server, actor), Site(server, actor)
        body = json.dumps(experiment_body(api.create_suite(examples, CHECKS), with_outputs(A=perfect, B=spoilt)))
        experiment, seconds = timed(lambda: ended(api, api.post("experiments", data=body)["id"]))
        broken = {one["check"]: one["broken"] for one in experiment["comparisons"]}
        assert broken == {check: rows - passes for check, passes in workload.passes.items()}, broken
        yield Figure("two variants, POST to conclusion", seconds, "s")

        loads = [timed(lambda: site.text(f"experiments/{experiment['id']}")) for _ in range(6)]
        assert f"breaks {broken['exact']:,}" in loads[0][0]
        yield Figure("experiment page", median(seconds for _, seconds in loads) * 1000, "ms")
