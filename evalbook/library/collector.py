"""Rows form no cycles, yet at its default pace the garbage collector takes a third of the time spent on them."""

import gc
import threading
from collections.abc import Iterator
from contextlib import contextmanager

RARELY = (50_000, 20, 100)
_changed = threading.Lock()


@contextmanager
def collecting_rarely() -> Iterator[None]:
    """Of several at once, the first sets the pace and puts it back."""
    if not _changed.acquire(blocking=False):
        yield
        return
    before = gc.get_threshold()
    try:
        # Zero means that the caller has turned it off.
        if before[0]:
            gc.set_threshold(*RARELY)
        yield
    finally:
        gc.set_threshold(*before)
        _changed.release()
