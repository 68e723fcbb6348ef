import sys
from pathlib import Path
from typing import Any

import click

from evalbook.rules.modes import MODES
lazy from evalbook.cli.running.run import RunOptions, run

# click checks neither paths nor the mode: a refused run must first clear the files of the run before.
_PATH = click.Path(path_type=Path, readable=False)


@click.command("run", short_help="Run a suite, here or on a server, and exit with its verdict.")
@click.argument("suite_file", metavar="[SUITE.yaml]", required=False, type=_PATH)
@click.option("--suite", "suite_name", metavar="NAME", help="Run a stored suite's active version, not a file.")
@click.option("--outputs", type=_PATH, metavar="FILE", help="The outputs to score.")
@click.option("--output-field", metavar="PATH", help="The column or dotted path that holds each output.")
@click.option(
    "--mode", metavar="MODE", help=f"One of {', '.join(MODES)}.  [default: offline, or for a commit the gate]"
)
@click.option("--repository", metavar="NAME", help="The registered repository that holds the commit.")
@click.option("--commit", metavar="SHA", help="The full hash of the commit to check.")
@click.option("--base-commit", metavar="SHA", help="The commit that protected paths are compared with.")
@click.option("--unisolated", is_flag=True, help="With no server: run command checks with no sandbox.")
@click.option("--subject", multiple=True, metavar="KEY=VALUE", help="What is evaluated. Repeat it for more keys.")
@click.option("--label", metavar="NAME", help="A name to find the evaluation by, such as the branch.")
@click.option("--baseline", metavar="BUNDLE|ID|label:NAME", help="The earlier run to compare with.")
@click.option("--resume", is_flag=True, help="Go on with the interrupted run of the same command.")
@click.option("--project", metavar="NAME", help="With no server: the project to store it in.  [default: Default]")
@click.option("--json", "as_json", is_flag=True, help="Print only the signed report.")
@click.option("--junit", type=_PATH, metavar="FILE", help="Write JUnit XML, with a test for each check.")
@click.option("--markdown", type=_PATH, metavar="FILE", help="Write a summary for a pull request.")
@click.option("--html", type=_PATH, metavar="FILE", help="Write the report as one self-contained page.")
@click.option("--bundle", type=_PATH, metavar="FILE", help="Write the zip that `evalbook verify` checks.")
@click.option("--public-key", type=_PATH, metavar="FILE", help="Write the key that verifies the bundle.")
def command(**options: Any) -> None:
    """Run a suite on the server at EVALBOOK_URL, with EVALBOOK_API_KEY, or else in the data folder.

    Exits 0 for a pass, 1 for a fail, 2 for bad usage or input, 3 for an error and 4 if it is inconclusive.
    """
    sys.exit(run(RunOptions(**options)))
