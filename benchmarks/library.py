"""`evalbook.evaluate` in a process of its own, on a new data folder.

The target is 2.5 times as fast as the 8.0 s that pydantic-evals, which stores nothing, took on 10,000 rows.
"""

import json

from benchmarks.support.trial import Trial
from benchmarks.support.workload import CHECKS, CLOSING

ROWS = 10_000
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
print(json.dumps([report, time.perf_counter() - started]))
"""


def run(trial: Trial) -> None:
    trial.workload.write_suite(trial.folder)
    for kind in ("outputs in the data", "function target", "function target and checks"):
        options = {"door": "library", "settings": {"EVALBOOK_DATA_DIR": trial.folder / kind}}
        printed = trial.command(
            f"{kind}, whole process", "-c", _EVALUATE, kind, target=trial.at(10_000, 3.2), **options
        )
        report, seconds = json.loads(printed)
        trial.workload.require_right(report)
        trial.note(f"{kind}, the call alone", "library", seconds)
