"""Watching a child process: its log, its time, its memory, and a request to stop."""

import os
import selectors
import signal
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress
from threading import Event

from evalbook.runner.limits import Stopped

_HEAD_BYTES, _TAIL_BYTES = 10_000, 50_000
_TICK_SECONDS = 0.1


class Log:
    """The start and the end of what was printed."""

    def __init__(self) -> None:
        self._head, self._tail, self.size = bytearray(), bytearray(), 0

    def write(self, chunk: bytes) -> None:
        room = _HEAD_BYTES - len(self._head)
        self._head += chunk[:room]
        self._tail += chunk[room:]
        del self._tail[:-_TAIL_BYTES]
        self.size += len(chunk)

    def text(self) -> str:
        left_out = self.size - len(self._head) - len(self._tail)
        gap = f"\n… {left_out:,} bytes left out …\n".encode() if left_out else b""
        return (self._head + gap + self._tail).decode(errors="replace")

    def last_line(self) -> str:
        return self.text().strip().rpartition("\n")[2].strip()[-300:]


def watch(
    process: subprocess.Popen[bytes],
    take_output: Callable[[bytes], object],
    log: Log,
    stop: Event,
    breach: Callable[[], str | None],
) -> str | None:
    """Read until the process ends, or `breach` names a limit, which is returned. Its whole group then dies."""
    assert process.stdout
    assert process.stderr
    with process, selectors.DefaultSelector() as selector:
        selector.register(process.stdout, selectors.EVENT_READ, take_output)
        selector.register(process.stderr, selectors.EVENT_READ, log.write)
        try:
            while process.stdout in selector.get_map() or not _has_ended(process):
                _read(selector, _TICK_SECONDS if process.stdout in selector.get_map() else 0)
                if stop.is_set():
                    raise Stopped
                if broken := breach():
                    return broken
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
        give_up_at = time.monotonic() + _TICK_SECONDS
        while _read(selector, 0) and time.monotonic() < give_up_at:
            pass
    return None


def _has_ended(process: subprocess.Popen[bytes]) -> bool:
    with suppress(subprocess.TimeoutExpired):
        process.wait(_TICK_SECONDS)
    return process.returncode is not None


def _read(selector: selectors.BaseSelector, seconds: float) -> bool:
    ready = selector.select(seconds)
    for key, _ in ready:
        if chunk := os.read(key.fd, 1 << 20):
            key.data(chunk)
        else:
            selector.unregister(key.fileobj)
    return bool(ready)
