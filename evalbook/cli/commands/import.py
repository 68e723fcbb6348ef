# ruff: noqa: N999 (a command's module has the command's name)
from typing import Any

import click

from evalbook.cli.scaffold import scaffold, scaffold_options


@click.command("import", short_help="Write a suite file from promptfoo, Inspect or openai/evals.")
@scaffold_options
@click.option("--judge-model", metavar="NAME", help="The model connection that judges promptfoo's llm-rubric.")
def command(**options: Any) -> None:
    """Write a suite file from promptfoo's tests or config, or a dataset of Inspect or openai/evals.

    An assertion with no counterpart is named, and stays as a check that blocks a pass. No file is overwritten.
    """
    scaffold(**options)
