"""A progress bar, in a terminal or in Jupyter. It takes over no stream, and is gone at the end."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from evalbook.client.shapes import Progress
from evalbook.library.wait import ShowProgress

_WIDTH = 20


@contextmanager
def progress_line(wanted: bool | None = None) -> Iterator[ShowProgress]:
    ipython = sys.modules.get("IPython")
    in_jupyter = hasattr(ipython and ipython.get_ipython(), "kernel")
    if not (in_jupyter or sys.stderr.isatty() if wanted is None else wanted):
        yield lambda _: None
        return
    write = _jupyter_line() if in_jupyter else _terminal_line
    try:
        yield lambda now: write(_describe(now))
    finally:
        write("")


def _describe(now: Progress) -> str:
    filled = _WIDTH * now["done"] // max(1, now["total"])
    counts = f"{now['done']:,} of {now['total']:,}, {now['failed']:,} failed, {now['undecided']:,} undecided"
    return f"[{'#' * filled:-<{_WIDTH}}] {counts}"


def _terminal_line(text: str) -> None:
    sys.stderr.write(f"\r{text}\x1b[K")
    sys.stderr.flush()


def _jupyter_line() -> Callable[[str], None]:
    handle = sys.modules["IPython.display"].display({"text/plain": ""}, raw=True, display_id=True)
    return lambda text: handle.update({"text/plain": text}, raw=True)
