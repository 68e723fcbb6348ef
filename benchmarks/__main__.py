import os
import platform
import secrets
import time
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules
from tempfile import TemporaryDirectory

import click

from benchmarks.support import table
from benchmarks.support.trial import Skipped, Trial
from tests.support.server import compile_product

NAMES = [found.name for found in iter_modules([str(Path(__file__).parent)]) if not found.ispkg and found.name[0] != "_"]


def _figures(benchmark, rows: int | None, seed: int) -> list[table.Figure]:
    with TemporaryDirectory(prefix="evalbook-benchmark-") as folder:
        trial = Trial(Path(folder), rows, seed)
        benchmark.run(trial)
        return trial.figures


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(NAMES))
@click.option("--rows", type=click.IntRange(1_000), help="The large size, instead of each benchmark's own.")
@click.option("--runs", default=1, show_default=True, type=click.IntRange(1), help="Show the median of this many.")
@click.option("--seed", type=int, default=lambda: secrets.randbelow(10**9), help="Repeat an earlier run's inputs.")
def main(names: tuple[str, ...], rows: int | None, runs: int, seed: int) -> None:
    """Measure EvalBook and print Markdown tables. A wrong result stops it; a missed target is marked."""
    machine = f"{os.cpu_count()} CPUs, {platform.machine()}, Python {platform.python_version()}"
    click.echo(f"Seed {seed}. {machine}, load {os.getloadavg()[0]:.1f}.\n\n{table.LEGEND}")
    compile_product()
    started, missed = time.monotonic(), 0
    for name in names or NAMES:
        benchmark = import_module(f"benchmarks.{name}")
        click.echo(f"\n## {name}\n\n{benchmark.__doc__.splitlines()[0]}\n")
        large = (rows or benchmark.ROWS) if hasattr(benchmark, "ROWS") else None
        try:
            if not names and hasattr(benchmark, "ONLY_BY_NAME"):
                raise Skipped(f"it is long. Use `python -m benchmarks {name}`.")
            sizes = (large // 10, large) if large else (None,)
            found = {size: [_figures(benchmark, size, seed + run) for run in range(runs)] for size in sizes}
        except Skipped as why:
            click.echo(f"Not run: {why}")
            continue
        lines = table.lines(found)
        missed += sum(table.MISSED in line for line in lines)
        click.echo("\n".join(lines))
    click.echo(f"\nRows that missed a target: {missed}. This took {time.monotonic() - started:.0f} s.")


main()
