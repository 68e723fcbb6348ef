import os
import platform
from collections import defaultdict
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules
from statistics import median
from tempfile import TemporaryDirectory

import click

NAMES = [found.name for found in iter_modules([str(Path(__file__).parent)]) if not found.ispkg and found.name[0] != "_"]


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(NAMES))
@click.option("--rows", multiple=True, type=click.IntRange(1), help="Sizes to use instead of each benchmark's own.")
@click.option("--runs", default=3, show_default=True, type=click.IntRange(1), help="Runs of each, in new folders.")
def main(names: tuple[str, ...], rows: tuple[int, ...], runs: int) -> None:
    """Measure EvalBook and print a Markdown table. A wrong result stops it; a missed target is marked."""
    load = os.getloadavg()[0]
    click.echo(f"{os.cpu_count()} CPUs, {platform.machine()}, Python {platform.python_version()}, load {load:.1f}\n")
    click.echo("| Benchmark | Rows | Figure | Median | Range | Target |\n|---|--:|---|--:|--:|---|")
    for name in names or NAMES:
        benchmark = import_module(f"benchmarks.{name}")
        for size in (rows or benchmark.SIZES) if hasattr(benchmark, "SIZES") else [None]:
            values = defaultdict(list)
            for _ in range(min(runs, getattr(benchmark, "MOST_RUNS", runs))):
                with TemporaryDirectory(prefix="evalbook-benchmark-") as folder:
                    for figure in benchmark.run(Path(folder), size):
                        values[figure.name, figure.unit, figure.target].append(figure.value)
            for (what, unit, target), measured in values.items():
                middle, digits = median(measured), 2 if unit == "s" else 0
                goal = f"{target:g} {unit}, {'met' if middle <= target else 'MISSED'}" if target else ""
                figures = f"{middle:.{digits}f} {unit} | {min(measured):.{digits}f} to {max(measured):.{digits}f}"
                click.echo(f"| {name} | {f'{size:,}' if size else ''} | {what} | {figures} | {goal} |")


main()
