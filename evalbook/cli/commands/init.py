from typing import Any

import click

from evalbook.cli.scaffold import scaffold, scaffold_options


@click.command("init", short_help="Write a suite file that fits a data file.")
@scaffold_options
def command(**options: Any) -> None:
    """Look at a CSV, TSV, xlsx, JSONL, JSON or text FILE, and write a suite file with a check that fits it.

    No file is overwritten.
    """
    scaffold(**options)
