"""Starting child processes, restarting one that dies, and leaving none behind."""

import gc
import logging
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

from evalbook.platform.stopping import DRAIN_SECONDS

log = logging.getLogger(__name__)
_GRACE_SECONDS = DRAIN_SECONDS + 3
_RESTART_SECONDS = 1
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


@dataclass
class Child:
    name: str
    run: Callable[[], object]
    # Others need it until they have stopped.
    stops_last: bool = False
    # It has one task, and is not started again when it ends.
    runs_once: bool = False
    pid: int | None = None
    started_at: float = float("-inf")


class Supervisor:
    """Children are forks, so they start at once and share the memory of everything already imported."""

    def __init__(self) -> None:
        self.private_dir = Path(tempfile.mkdtemp(prefix="evalbook-"))
        self._children: list[Child] = []
        self._stopping = self._hurried = False
        # This shell leads the children's process group. However the supervisor ends, kill -9
        # included, the shell's input closes and it takes the whole group down.
        self._reaper = subprocess.Popen(
            ["/bin/sh", "-c", 'trap "" HUP INT TERM; read _; rm -rf "$0"; kill -KILL 0', self.private_dir],
            stdin=subprocess.PIPE,
            process_group=0,
        )
        for stop_signal in _STOP_SIGNALS:
            signal.signal(stop_signal, self._hear)

    def _hear(self, stop_signal: int, _: object) -> None:
        """A second Ctrl+C does not wait for calls under way."""
        self._hurried = self._stopping and stop_signal == signal.SIGINT
        self._stopping = True

    def start(self, child: Child) -> None:
        self._children.append(child)
        self._fork(child)

    def supervise(self) -> None:
        """Keep the children running until a signal says to stop."""
        gc.enable()
        while not self._stopping:
            time.sleep(0.1)
            self._children = [child for child in self._children if not (child.runs_once and _has_ended(child))]
            for child in (child for child in self._children if not child.runs_once):
                if child.pid and _has_ended(child):
                    log.warning("The %s process ended. Starting it again.", child.name)
                if not child.pid and time.monotonic() - child.started_at > _RESTART_SECONDS:
                    self._fork(child)
        for last in (False, True):
            self._stop([child for child in self._children if child.stops_last == last])
        self._reaper.communicate()
        shutil.rmtree(self.private_dir, ignore_errors=True)

    def _fork(self, child: Child) -> None:
        sys.stdout.flush()
        # The collector would otherwise write to every shared page.
        gc.freeze()
        # Held back, so that a child told to stop at birth does not hear it with the supervisor's handler.
        signal.pthread_sigmask(signal.SIG_BLOCK, _STOP_SIGNALS)
        child.started_at, child.pid = time.monotonic(), os.fork()
        if child.pid == 0:
            self._become(child)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, _STOP_SIGNALS)

    def _become(self, child: Child) -> NoReturn:
        try:
            os.setpgid(0, self._reaper.pid)
            assert self._reaper.stdin
            self._reaper.stdin.close()
            # Forks share one command line. On Linux this tells them apart in `top` and `ps`.
            with suppress(OSError):
                Path("/proc/self/comm").write_text(f"evalbook {child.name}")
            for stop_signal in _STOP_SIGNALS:
                signal.signal(stop_signal, signal.SIG_DFL)
            signal.pthread_sigmask(signal.SIG_UNBLOCK, _STOP_SIGNALS)
            gc.enable()
            child.run()
        except Exception:
            log.exception("The %s process failed.", child.name)
        finally:
            os._exit(0)

    def _stop(self, children: list[Child]) -> None:
        for child in children:
            if child.pid:
                with suppress(ProcessLookupError):
                    os.kill(child.pid, signal.SIGTERM)
        give_up_at = time.monotonic() + _GRACE_SECONDS
        while time.monotonic() < give_up_at and not (self._hurried or all(map(_has_ended, children))):
            time.sleep(0.02)


def _has_ended(child: Child) -> bool:
    if child.pid and os.waitpid(child.pid, os.WNOHANG)[0]:
        child.pid = None
    return child.pid is None
