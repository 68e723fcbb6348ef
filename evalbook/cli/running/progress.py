"""A progress bar, where there is a terminal."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from evalbook.client.shapes import Progress
from evalbook.library.wait import ShowProgress


@contextmanager
def progress_bar() -> Iterator[ShowProgress]:
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    from rich import console, progress

    columns = ("Scoring", progress.BarColumn(), "{task.fields[counts]}", progress.TimeRemainingColumn())
    with progress.Progress(*columns, console=console.Console(stderr=True), transient=True) as bar:
        task = bar.add_task("", total=None, counts="")

        def show(now: Progress) -> None:
            counts = f"{now['done']:,} of {now['total']:,}, {now['failed']:,} failed, {now['undecided']:,} undecided"
            bar.update(task, completed=now["done"], total=now["total"], counts=counts)

        yield show
