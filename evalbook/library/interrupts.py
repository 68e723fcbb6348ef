"""Making sure that a run hears a request to stop."""

import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_AGAIN_SECONDS = 0.01


@contextmanager
def keeping_interrupts(again: signal.Signals = signal.SIGINT) -> Iterator[None]:
    """Python drops what a finalizer raises, so an interrupt that lands in one is sent again."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    usual_hook = sys.unraisablehook

    def hook(dropped: Any) -> None:
        if dropped.exc_type is KeyboardInterrupt:
            threading.Timer(_AGAIN_SECONDS, os.kill, (os.getpid(), again)).start()
        else:
            usual_hook(dropped)

    sys.unraisablehook = hook
    try:
        yield
    finally:
        sys.unraisablehook = usual_hook


@contextmanager
def stopping_as_a_command() -> Iterator[None]:
    """SIGTERM, with which CI cancels a job, counts as Ctrl-C. Unlike that, it is never ignored in the background."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with keeping_interrupts(signal.SIGTERM):
        yield
