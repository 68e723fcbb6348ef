"""Cases against a 100 ms endpoint at concurrency 64, as one evaluation and as two that share the limit."""

import math
import sys
from subprocess import PIPE, Popen

from benchmarks.support import slow_endpoint
from benchmarks.support.trial import Trial
from benchmarks.support.workload import CHECKS
from tests.support.fake_endpoints import start_calling

ROWS = 2_000
_CONCURRENCY = 64


def run(trial: Trial) -> None:
    rows, reply = trial.rows, trial.workload.rows[0]["expected"]
    examples = [example | {"expected": reply} for example in trial.workload.examples()]
    target = trial.at(2_000, 1.2 * math.ceil(rows / _CONCURRENCY) * slow_endpoint.SECONDS)
    with (
        trial.serving() as api,
        Popen([sys.executable, slow_endpoint.__file__, reply], stdin=PIPE, stdout=PIPE, text=True) as endpoint,
    ):
        url = f"http://127.0.0.1:{int(endpoint.stdout.readline())}"
        binding = api.post("bindings", {"name": "slow", "url": url, "concurrency": _CONCURRENCY})
        for name, parts in (("one evaluation", [examples]), ("two evaluations", [examples[::2], examples[1::2]])):
            suites = [api.create_suite(part, CHECKS) for part in parts]
            with trial.timing(f"{name}, POST to signed report", target=target):
                reports = [trial.report(started) for started in [start_calling(api, one, binding) for one in suites]]
            print(file=endpoint.stdin, flush=True)
            calls, most_at_once = map(int, endpoint.stdout.readline().split())
            passes = sum(check["counts"]["pass"] for report in reports for check in report["body"]["checks"])
            assert (calls, passes) == (rows, rows * len(CHECKS))
            assert most_at_once <= _CONCURRENCY, f"The endpoint saw {most_at_once} calls at once."
