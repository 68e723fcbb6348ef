"""Stopping a process without dropping what its threads are doing."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

# How long calls under way may take to end. Past it they are left, as after a crash.
DRAIN_SECONDS = 20

stopping = threading.Event()
_changed = threading.Condition()
_unfinished = 0


def _count(change: int) -> None:
    global _unfinished
    with _changed:
        _unfinished += change
        _changed.notify_all()


@contextmanager
def awaited() -> Iterator[None]:
    """Work that `drain` waits for."""
    _count(1)
    try:
        yield
    finally:
        _count(-1)


def start_awaited(work: Callable[[], object]) -> None:
    """Start a thread that `drain` waits for. It should end soon after `stopping` is set."""

    def run() -> None:
        try:
            work()
        finally:
            _count(-1)

    # Counted here, or a drain could pass before the thread has begun.
    _count(1)
    threading.Thread(target=run, daemon=True).start()


def drain() -> None:
    stopping.set()
    with _changed:
        _changed.wait_for(lambda: not _unfinished, DRAIN_SECONDS)
