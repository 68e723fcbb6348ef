import os
from collections.abc import Callable
from pathlib import Path
from typing import Any
lazy import logging
lazy import signal

import click
from click.decorators import FC

from evalbook.runner.limits import Limits
lazy from evalbook.cli.running.runners import RunnerTransport
lazy from evalbook.library.workshop import Workshop
lazy from evalbook.rules.refusal import Refusal

_FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)


def _limit(flag: str, default: int, least: int, about: str) -> Callable[[FC], FC]:
    return click.option(flag, type=click.IntRange(least), default=default, show_default=True, metavar="N", help=about)


@click.command("runner", short_help="Execute command checks for a server, each in a sandbox.")
@click.option("--server", required=True, envvar="EVALBOOK_URL", metavar="URL", help="The server's address.")
@click.option("--unisolated", is_flag=True, help="Run commands with no sandbox. Such results cannot decide a gate.")
@click.option("--slots", type=click.IntRange(1, 256), metavar="N", help="Commands at once.  [default: one per core]")
@click.option("--rootfs", type=_FOLDER, help="A root file system for the sandbox, in place of this machine's /usr.")
@click.option("--mount", "mounts", type=_FOLDER, multiple=True, help="Also show this folder, read-only. Repeatable.")
@click.option("--setup-network", is_flag=True, help="Let a check's set-up step use this machine's network.")
@click.option("--cache", type=click.Path(file_okay=False, path_type=Path), help="Where fetched commits are kept.")
@_limit("--memory-mb", Limits.memory_mb, 32, "Memory for each command.")
@_limit("--processes", Limits.processes, 8, "Processes and threads for each command.")
@_limit("--disk-mb", Limits.disk_mb, 1, "Size of each command's working folder.")
@_limit("--output-mb", Limits.output_mb, 1, "How much each command may print.")
def command(server: str, slots: int | None, **options: Any) -> None:
    """Claim and execute command checks, with the token in EVALBOOK_RUNNER_TOKEN, until stopped."""
    token = os.environ.pop("EVALBOOK_RUNNER_TOKEN", "").strip()
    if not token:
        raise Refusal("NO_TOKEN", "Set EVALBOOK_RUNNER_TOKEN. An admin makes a token in Settings, under Runners.")
    limits = Limits(**{name: options.pop(name) for name in ("memory_mb", "processes", "disk_mb", "output_mb")})
    runner = Workshop(limits, use_cgroup=True, **options).runner(RunnerTransport(server, token), slots=slots)
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s", datefmt="%H:%M:%S")

    def stop(number: int, _: object) -> None:
        signal.signal(number, signal.SIG_DFL)
        runner.stop()

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, stop)
    runner.work()
