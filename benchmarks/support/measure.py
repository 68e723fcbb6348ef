import json
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import requests

from tests.support.server import EVALBOOK, Server, clean_environment

# Linux counts a parent's memory in its child's peak, so a small process starts the command and measures it.
_LAUNCHER = """
import os, sys, time
started = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print([time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss], file=sys.stderr)
sys.exit(os.waitstatus_to_exitcode(status))
"""
_MAXRSS_BYTES = 1 if sys.platform == "darwin" else 1024


class Figure(NamedTuple):
    """Less is better."""

    name: str
    value: float
    unit: str
    target: float | None = None


class Finished(NamedTuple):
    stdout: str
    seconds: float
    cpu_seconds: float
    peak_megabytes: float


def timed(work: Callable[[], Any]) -> tuple[Any, float]:
    started = time.perf_counter()
    return work(), time.perf_counter() - started


def run_command(folder: Path, *arguments: object) -> Finished:
    """`evalbook` as a whole process, which must exit 0."""
    command = [sys.executable, "-S", "-c", _LAUNCHER, *EVALBOOK, *map(str, arguments)]
    environment = clean_environment(EVALBOOK_DATA_DIR=folder / "data")
    result = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    seconds, cpu_seconds, peak = json.loads(result.stderr.splitlines()[-1])
    return Finished(result.stdout, seconds, cpu_seconds, peak * _MAXRSS_BYTES / 1e6)


@contextmanager
def serving(folder: Path, *arguments: str) -> Iterator[Server]:
    """A real `evalbook serve`, once /healthz answers."""
    server = Server(folder, *arguments)
    try:
        requests.get(f"{server.url}/healthz", timeout=60).raise_for_status()
        yield server
    finally:
        server.stop()
