import sys
from pathlib import Path
from typing import Any

import click

lazy from evalbook.cli.running.reproduce import reproduce


@click.command("reproduce", short_help="Show a cluster's failure again, or try a fix for it.")
@click.argument("evaluation_id", metavar="[EVALUATION]", type=click.IntRange(1), required=False)
@click.option(
    "--rule", "rule_id", type=click.IntRange(1), metavar="ID", help="Instead: replay an online rule's traces."
)
@click.option("--check", required=True, metavar="ID", help="The check that failed.")
@click.option(
    "--example", "examples", required=True, multiple=True, metavar="ID", help="An example or a trace. Repeatable."
)
@click.option("--outputs", type=click.Path(path_type=Path), metavar="FILE", help="Try these outputs instead.")
@click.option("--commit", metavar="SHA", help="Try this commit instead.")
@click.option("--project", metavar="NAME", help="With no server: the project.  [default: Default]")
def command(**options: Any) -> None:
    """Repeat an evaluation with its own suite version, and say how some of its examples do on one check.

    Exits 1 if any still fails or is in error, 0 if all pass, 2 for bad usage and 4 if it cannot tell.
    """
    sys.exit(reproduce(**options))
