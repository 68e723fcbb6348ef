"""One run of a benchmark: its folder, size and seed, the doors, and the ways to time them. It needs Linux."""

import json
import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from random import Random
from typing import Any

import psutil
import requests

from benchmarks.support.table import Figure
from benchmarks.support.workload import Workload
from tests.support.api import Api
from tests.support.peer import CodeBook
from tests.support.server import EVALBOOK, Server, clean_environment, wait_for
from tests.support.site import Site

PAGE_SECONDS = 0.2
_LOADS, _PATIENCE_SECONDS = 3, 1_200
# Linux counts a parent's memory in its child's peak, so a small process starts the command and measures it.
_LAUNCHER = """
import os, sys, time
started = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print([time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss], file=sys.stderr)
sys.exit(os.waitstatus_to_exitcode(status))
"""


class Skipped(Exception):
    """The message says why."""


def patiently(condition: Callable[[], Any], every: float = 0.02) -> Any:
    return wait_for(condition, seconds=_PATIENCE_SECONDS, every=every)


class Trial:
    """The `goals` of a measurement are Figure's `target`, `most_megabytes` and `streams`."""

    def __init__(self, folder: Path, rows: int | None, seed: int) -> None:
        self.folder, self.rows, self.random = folder, rows, Random(seed)
        self.figures: list[Figure] = []

    @cached_property
    def workload(self) -> Workload:
        return Workload(self.rows, self.random)

    def at(self, rows: int, target: float) -> float | None:
        """A target that holds for one size."""
        return target if rows == self.rows else None

    @contextmanager
    def serving(self, *arguments: str, server: Server | None = None) -> Iterator[Api]:
        """A real `evalbook serve`, which may call this machine's mocks, and the API of a new project on it."""
        self.server = server or Server(self.folder, "--allow-host", "127.0.0.1", *arguments)
        try:
            self.wait_for_answer()
            self.api = Api(self.server, self.server.new_project())
            yield self.api
        finally:
            self.server.stop()

    def restart(self) -> None:
        self.server.stop()
        self.server.start()
        self.wait_for_answer()

    def wait_for_answer(self) -> None:
        requests.get(f"{self.server.url}/healthz", timeout=60).raise_for_status()

    @cached_property
    def site(self) -> Site:
        return Site(self.server, self.api.actor)

    @contextmanager
    def peer(self) -> Iterator[CodeBook]:
        codebook = CodeBook(self.api)
        yield codebook
        codebook.unlink()

    def processes(self) -> list[psutil.Process]:
        leaders = [psutil.Process(one.pid) for one in (self.server.process, *getattr(self.server, "workers", ()))]
        return leaders + [child for leader in leaders for child in leader.children(recursive=True)]

    def note(self, work: str, door: str, value: float, unit: str = "s", **goals: Any) -> None:
        self.figures.append(Figure(work, door, value, unit, **goals))

    @contextmanager
    def timing(self, work: str, door: str = "API", **goals: Any) -> Iterator[None]:
        """What the server takes for the block."""
        processes = self.processes()
        for process in processes:
            # Starts its peak again from what it holds now.
            Path(f"/proc/{process.pid}/clear_refs").write_text("5")
        cpu_before, started = _cpu_seconds(processes), time.perf_counter()
        yield
        seconds, cpu_seconds = time.perf_counter() - started, _cpu_seconds(processes) - cpu_before
        self.note(work, door, seconds, cpu_seconds=cpu_seconds, megabytes=max(map(_peak, processes)), **goals)

    def repeated(self, work: str, door: str, call: Callable[[], Any], target: float | None = PAGE_SECONDS) -> Any:
        """The middle one of a few calls. Returns the last answer."""
        for _ in range(_LOADS):
            with self.timing(work, door, target=target):
                answer = call()
        self.figures[-_LOADS:] = [sorted(self.figures[-_LOADS:], key=lambda load: load.value)[_LOADS // 2]]
        return answer

    def page(self, work: str, path: str, shows: str, **query: Any) -> str:
        site = self.site
        html = self.repeated(work, "page", lambda: site.text(path, **query))
        assert shows in html, f"{path} {query} does not show {shows!r}."
        return html

    def get(self, work: str, path: str, **query: Any) -> Any:
        return self.repeated(work, "API", lambda: self.api.get(path, **query))

    def report(self, evaluation: dict) -> dict:
        """Large ones are asked after less often, so that asking takes no core from the workers."""
        path = f"evaluations/{evaluation['id']}"
        patiently(lambda: self.api.get(path)["verdict"], every=max(0.02, (self.rows or 0) / 2_000_000))
        return self.api.get(f"{path}/report")

    def command(self, work: str, *arguments: object, door: str = "command", settings: Any = (), **goals: Any) -> str:
        """`evalbook`, or for the library door Python, as a whole process. It must exit 0. Returns what it printed."""
        program = EVALBOOK if door == "command" else [sys.executable]
        command = [sys.executable, "-S", "-c", _LAUNCHER, *program, *map(str, arguments)]
        environment = clean_environment(**{"EVALBOOK_DATA_DIR": self.folder / "data"} | dict(settings))
        result = subprocess.run(command, cwd=self.folder, env=environment, capture_output=True, text=True)
        assert result.returncode == 0, result.stdout + result.stderr
        seconds, cpu_seconds, kibibytes = json.loads(result.stderr.splitlines()[-1])
        self.note(work, door, seconds, cpu_seconds=cpu_seconds, megabytes=kibibytes * 1024 / 1e6, **goals)
        return result.stdout


def _cpu_seconds(processes: list[psutil.Process]) -> float:
    return sum(sum(process.cpu_times()[:2]) for process in processes)


def _peak(process: psutil.Process) -> float:
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1]) * 1024 / 1e6
