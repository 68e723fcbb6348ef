"""Outputs posted to a real server and scored by three checks, then the report's page and bundle."""

import json
from collections.abc import Iterator
from pathlib import Path
from statistics import median

import psutil

from benchmarks.support.measure import Figure, serving, timed
from benchmarks.support.workload import CHECKS, Workload
from tests.support.api import Api
from tests.support.server import Server
from tests.support.site import Site

SIZES = (100, 10_000, 100_000)


def _cpu_seconds(server: Server) -> float:
    return sum(sum(process.cpu_times()[:2]) for process in [psutil.Process(server.process.pid), *server.children()])


def run(folder: Path, rows: int) -> Iterator[Figure]:
    workload = Workload(rows)
    examples = [{name: row[name] for name in ("id", "input", "expected")} for row in workload.rows]
    outputs = [{"example_id": row["id"], "output": row["output"]} for row in workload.rows]
    with serving(folder) as server:
        actor = server.new_project()
        api, site = Api(server, actor), Site(server, actor)
        dataset, seconds = timed(lambda: api.create_dataset(examples))
        yield Figure("import the dataset", seconds, "s")

        suite = api.create_suite(dataset=dataset, checks=CHECKS)
        body, cpu_before = json.dumps({"suite": {"id": suite["id"]}, "outputs": outputs}), _cpu_seconds(server)
        report, seconds = timed(lambda: api.report(api.post("evaluations", data=body)))
        workload.require_right(report)
        yield Figure("POST to signed report", seconds, "s", 1.6 if rows == 10_000 else None)
        yield Figure("its CPU time in the server", _cpu_seconds(server) - cpu_before, "s")

        yield Figure("download the bundle", timed(lambda: api.bundle(report["body"]))[1], "s")

        loads = [timed(lambda: site.text(f"reports/{report['body']['evaluation_id']}")) for _ in range(6)]
        assert f"{workload.passes['exact']:,}" in loads[0][0]
        yield Figure("report page, first load", loads[0][1] * 1000, "ms")
        yield Figure("report page, later loads", median(seconds for _, seconds in loads[1:]) * 1000, "ms")
        yield Figure("report page's size", len(loads[0][0].encode()) / 1000, "kB")
