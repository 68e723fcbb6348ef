"""Waiting for an evaluation, with a progress bar on a terminal. An interrupt cancels it."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import click

from evalbook.cli.running.place import Place
from evalbook.client.shapes import Evaluation, Progress

_STALL_SECONDS = 2.0


def wait_or_cancel(place: Place, evaluation: Evaluation) -> Evaluation:
    """A cancelled evaluation still gets its report. A second interrupt does not wait for it."""
    try:
        return _wait(place, evaluation)
    except KeyboardInterrupt:
        click.echo(f"Cancelling evaluation {evaluation['id']}. Interrupt again to leave at once.", err=True)
        return _wait(place, place.client.cancel(evaluation["id"]))


def _wait(place: Place, evaluation: Evaluation) -> Evaluation:
    done, moved_at = None, time.monotonic()
    with _progress_bar() as show:
        for latest in place.client.watch(evaluation["id"]):
            show(latest["progress"])
            if latest["progress"]["done"] != done:
                done, moved_at = latest["progress"]["done"], time.monotonic()
            elif latest["verdict"] is None and time.monotonic() - moved_at > _STALL_SECONDS:
                place.revive(latest["id"])
                moved_at = time.monotonic()
    return latest


@contextmanager
def _progress_bar() -> Iterator[Callable[[Progress], None]]:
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
