"""`evalbook run` with no server, as a whole process on a new data folder, and `evalbook verify`."""

import json
from collections.abc import Iterator
from pathlib import Path

from benchmarks.support.measure import Figure, run_command
from benchmarks.support.workload import Workload

SIZES = (100, 10_000, 100_000)


def run(folder: Path, rows: int) -> Iterator[Figure]:
    workload, has_targets = Workload(rows), rows == 10_000
    suite = workload.write_suite(folder)

    first = run_command(folder, "run", suite, "--json")
    workload.require_right(json.loads(first.stdout))
    yield Figure("run, new data folder", first.seconds, "s", 3 if has_targets else None)
    yield Figure("its CPU time", first.cpu_seconds, "s")
    yield Figure("its peak memory", first.peak_megabytes, "MB", 200 if has_targets else None)

    files = ("--junit", "junit.xml", "--markdown", "summary.md", "--bundle", "bundle.zip", "--public-key", "key.pem")
    again = run_command(folder, "run", suite, "--json", *files)
    workload.require_right(json.loads(again.stdout))
    yield Figure("run again, with JUnit, Markdown and bundle", again.seconds, "s")

    verified = run_command(folder, "verify", "bundle.zip", "--key", "key.pem")
    assert f"intact; {rows:,} case" in verified.stdout
    assert "not scored again" not in verified.stdout
    yield Figure("verify", verified.seconds, "s")
    yield Figure("verify's peak memory", verified.peak_megabytes, "MB")
