"""The two forms of an installation, and the ways in which their parts can be broken.

Every signal goes to a process that the drill started, or to a descendant of one.
"""

import subprocess
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil

from tests.support.machines import SeveralMachines
from tests.support.postgresql import PostgreSQL
from tests.support.server import EVALBOOK, Server, clean_environment, is_alive, wait_for

LEASE_SECONDS = 2
_SETTINGS = {"EVALBOOK_LEASE_SECONDS": LEASE_SECONDS, "EVALBOOK_ALLOW_HOSTS": "127.0.0.1"}


def kill(*processes: psutil.Process) -> None:
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()


def poll(condition: Callable[[], bool], seconds: float, every: float = 0.1) -> None:
    """Unlike `wait_for`, this gives up without a word."""
    give_up_at = time.monotonic() + seconds
    while not condition() and time.monotonic() < give_up_at:
        time.sleep(every)


class Installation:
    server: Server

    def supervisors(self) -> list[subprocess.Popen]:
        return [self.server.process]

    def processes(self, *roles: str) -> list[psutil.Process]:
        """The living processes whose name holds one of `roles`."""
        found = []
        for supervisor in self.supervisors():
            for child in psutil.Process(supervisor.pid).children(recursive=True):
                with suppress(psutil.NoSuchProcess):
                    if any(role in child.name() for role in roles) and is_alive(child):
                        found.append(child)
        return found

    def wait_for_processes(self, *roles: str) -> list[psutil.Process]:
        return wait_for(lambda: self.processes(*roles), f"a {roles[0]} process")

    def restart_redis(self) -> None:
        raise NotImplementedError

    def restart_database(self) -> None:
        raise NotImplementedError


class OnSqlite(Installation):
    def __init__(self, folder: Path, cleanup: ExitStack) -> None:
        self.server = Server(folder, "--workers", "2", database="sqlite", **_SETTINGS)
        cleanup.callback(self.server.stop)

    def restart_redis(self) -> None:
        kill(*self.wait_for_processes("redis-server"))

    def restart_database(self) -> None:
        """SQLite lives in the server's processes, so all of them die at once."""
        children = self.server.children()
        self.server.process.kill()
        self.server.process.wait()
        wait_for(lambda: not any(map(is_alive, children)), "the server's children to end")
        with self.server.log_path.with_name("earlier.log").open("a") as earlier:
            earlier.write(self.server.log())
        self.server.start()
        vars(self.server).pop("redis_url", None)


class OnPostgresql(Installation):
    server: SeveralMachines

    def __init__(self, folder: Path, cleanup: ExitStack) -> None:
        self._postgresql = PostgreSQL()
        cleanup.callback(self._postgresql.remove)
        self.server = SeveralMachines(folder, self._postgresql.new_database(), **_SETTINGS)
        cleanup.callback(self.server.stop)
        for _ in range(2):
            self.server.add_worker()

    def supervisors(self) -> list[subprocess.Popen]:
        return [self.server.process, *self.server.workers]

    def restart_redis(self) -> None:
        self.server.redis.kill()
        self.server.redis.wait()
        self.server.start_redis()

    def restart_database(self) -> None:
        """With no checkpoint, so that it starts as after a crash."""
        self._postgresql.stop()
        self._postgresql.start()


class KillableRunner:
    def __init__(self, url: str, token: str, folder: Path) -> None:
        self._command = [*EVALBOOK, "runner", "--server", url, "--cache", folder / "runner-cache"]
        # What a killed runner leaves behind goes with the drill's folder.
        self._environment = clean_environment(EVALBOOK_RUNNER_TOKEN=token, TMPDIR=folder)
        self._log_path = folder / "runner.log"
        self._start()

    def _start(self) -> None:
        with self._log_path.open("a") as log:
            self._process = subprocess.Popen(self._command, env=self._environment, stdout=log, stderr=log)

    def kill_and_start(self) -> None:
        assert self._process.poll() is None, f"The runner ended by itself: {self._log_path.read_text()[-500:]}"
        self._process.kill()
        self._process.wait()
        self._start()

    def stop(self) -> None:
        self._process.terminate()
        self._process.wait(30)


INSTALLATIONS = {"sqlite": OnSqlite, "postgresql": OnPostgresql}
