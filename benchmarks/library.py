"""`import evalbook`, and `evalbook.evaluate` in a process of its own on a new data folder.

The targets are half of what pydantic-evals, which stores nothing, took on 10,000 rows and three checks:
6.1 s inside its call and 8.0 s as a whole process.
"""

import json
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.support.measure import Figure, run_command, timed
from benchmarks.support.workload import CHECKS, CLOSING, Workload
from tests.support.server import clean_environment

SIZES = (10_000,)
_IMPORT = "import time; started = time.perf_counter(); import evalbook; print(time.perf_counter() - started)"
_EVALUATE = f"""
import json, re, sys, time
from evalbook import evaluate

rows = [json.loads(line) for line in open("replies.jsonl")]
checks, target = {CHECKS!r}, None
if sys.argv[1] != "outputs in the data":
    replies = {{row["id"]: row.pop("output") for row in rows}}
    target = lambda question, example_id: replies[example_id]
if sys.argv[1] == "function target and checks":
    functions = (
        lambda output, expected: output == expected,
        lambda output: {CLOSING!r} in output,
        lambda output: bool(re.search(r"TKT-\\d{{6}}", output)),
    )
    checks = [dict(id=check["id"], function=one, min_pass_rate=0.5) for check, one in zip(checks, functions)]
started = time.perf_counter()
report = evaluate(rows, target, checks=checks).report
seconds, started = time.perf_counter() - started, time.perf_counter()
if target is None:
    evaluate(rows[:10], checks=checks)
print(json.dumps([report, seconds, time.perf_counter() - started]))
"""


def _python(folder: Path, code: str, data: str = "data") -> str:
    environment = clean_environment(EVALBOOK_DATA_DIR=folder / data)
    command = [sys.executable, "-c", code, data]
    return subprocess.run(command, cwd=folder, env=environment, stdout=subprocess.PIPE, text=True, check=True).stdout


def run(folder: Path, rows: int) -> Iterator[Figure]:
    yield Figure("import evalbook", float(_python(folder, _IMPORT)) * 1000, "ms", 50)
    yield Figure("evalbook --help", run_command(folder, "--help").seconds * 1000, "ms", 300)
    workload, has_targets = Workload(rows), rows == 10_000
    workload.write_suite(folder)
    for kind in ("outputs in the data", "function target", "function target and checks"):
        printed, whole = timed(lambda kind=kind: _python(folder, _EVALUATE, kind))
        report, inner, again = json.loads(printed)
        workload.require_right(report)
        yield Figure(f"evaluate, {kind}", inner, "s", 3.05 if has_targets else None)
        yield Figure(f"whole process, {kind}", whole, "s", 4 if has_targets else None)
        if kind == "outputs in the data":
            yield Figure("a second call, on 10 rows", again * 1000, "ms")
