"""Waiting for an evaluation, with a progress bar on a terminal. An interrupt cancels it."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import click

from evalbook.client.shapes import Evaluation, Progress
from evalbook.library.place import Place
from evalbook.library.wait import wait_for


def wait_or_cancel(place: Place, evaluation: Evaluation) -> Evaluation:
    """A cancelled evaluation still gets its report. A second interrupt does not wait for it."""
    try:
        return _wait(place, evaluation)
    except KeyboardInterrupt:
        click.echo(f"Cancelling evaluation {evaluation['id']}. Interrupt again to leave at once.", err=True)
        return _wait(place, place.client.cancel(evaluation["id"]))


def _wait(place: Place, evaluation: Evaluation) -> Evaluation:
    with _progress_bar() as show:
        return wait_for(place, evaluation["id"], show)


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
