"""How soon EvalBook answers, and what it holds while idle."""

import time
from collections.abc import Iterator
from pathlib import Path

import psutil

from benchmarks.support.measure import Figure, run_command, serving

_SETTLE_SECONDS = 2


def run(folder: Path, _: None) -> Iterator[Figure]:
    yield Figure("evalbook --help", run_command(folder, "--help").seconds * 1000, "ms", 300)
    for data_folder in ("new", "existing"):
        started = time.perf_counter()
        with serving(folder) as server:
            yield Figure(f"serve to first 200, {data_folder} data folder", time.perf_counter() - started, "s")
            if data_folder == "existing" and psutil.LINUX:
                time.sleep(_SETTLE_SECONDS)
                processes = [psutil.Process(server.process.pid), *server.children()]
                yield Figure("idle PSS, all processes", sum(p.memory_full_info().pss for p in processes) / 1e6, "MB")
