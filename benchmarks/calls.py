"""Cases against a 100 ms endpoint at concurrency 64, as one evaluation and as two that share the limit."""

import math
import sys
from collections.abc import Iterator
from pathlib import Path
from subprocess import PIPE, Popen

from benchmarks.server import _cpu_seconds
from benchmarks.support import slow_endpoint
from benchmarks.support.measure import Figure, serving, timed
from tests.support.api import Api
from tests.support.fake_endpoints import start_calling

SIZES = (2_000,)
CONCURRENCY = 64


def _evaluate(api: Api, suites: list[dict], binding: dict) -> list[dict]:
    return [api.report(evaluation) for evaluation in [start_calling(api, suite, binding) for suite in suites]]


def run(folder: Path, rows: int) -> Iterator[Figure]:
    target = round(1.2 * math.ceil(rows / CONCURRENCY) * slow_endpoint.SECONDS, 2)
    with (
        serving(folder, "--allow-host", "127.0.0.1") as server,
        Popen([sys.executable, slow_endpoint.__file__], stdin=PIPE, stdout=PIPE, text=True) as endpoint,
    ):
        api, url = Api(server, server.new_project()), f"http://127.0.0.1:{int(endpoint.stdout.readline())}"
        binding = api.post("bindings", {"name": "slow", "url": url, "concurrency": CONCURRENCY})
        for name, sizes in (("one evaluation", [rows]), ("two evaluations", [rows // 2, rows - rows // 2])):
            suites = [api.create_suite([{"input": n, "expected": "ok"} for n in range(size)]) for size in sizes]
            cpu_before = _cpu_seconds(server)
            reports, seconds = timed(lambda suites=suites: _evaluate(api, suites, binding))
            print(file=endpoint.stdin, flush=True)
            calls, most_at_once = map(int, endpoint.stdout.readline().split())
            assert [report["body"]["checks"][0]["counts"]["pass"] for report in reports] == sizes
            assert calls == rows, f"The endpoint got {calls} calls."
            assert most_at_once <= CONCURRENCY, f"The endpoint saw {most_at_once} calls at once."
            yield Figure(f"{name}, POST to signed report", seconds, "s", target)
            yield Figure(f"{name}, CPU time in the server", _cpu_seconds(server) - cpu_before, "s")
            yield Figure(f"{name}, most at once", most_at_once, "calls", CONCURRENCY)
