"""`python -m examples.codebook`: play CodeBook against a running EvalBook."""

import json
import subprocess
import sys
from datetime import timedelta
from typing import Any

import click

from .cards import send_progress, take_cards
from .gate import DEADLINE, Station, commit_subject
from .inbox import listening
from .link import Link
from .outcomes import send_outcome, show_funnel


@click.group()
@click.option(
    "--url", "evalbook_url", envvar="EVALBOOK_URL", required=True, show_envvar=True, help="EvalBook's address."
)
@click.option("--secret", envvar="CODEBOOK_LINK_SECRET", required=True, show_envvar=True, help="The link's secret.")
@click.option("--project", "project_id", type=int, required=True, help="The EvalBook project's id.")
@click.option("--organization", "organization_id", type=int, default=12, show_default=True, help="As in the link.")
@click.option("--workspace", "workspace_id", default="44", show_default=True, help="As in the link.")
@click.pass_context
def main(context: click.Context, /, **link: Any) -> None:
    """Play CodeBook's side of a peer link."""
    context.obj = Link(**link)


@main.command()
@click.pass_obj
def suites(link: Link) -> None:
    """List the project's suites."""
    click.echo(json.dumps(link.call("suites"), indent=2))


@main.command()
@click.option("--suite", type=int, required=True, help="The suite's id.")
@click.option("--repository", required=True, help="A registered repository, such as acme/api.")
@click.option("--commit", required=True, help="The candidate's full hash.")
@click.option("--card", type=int, help="The card that the commit is for. Outcomes and proposals are joined by it.")
@click.option("--base", help="The base commit's full hash.")
@click.option(
    "--checkout", type=click.Path(exists=True), help="A clone whose HEAD must still be the candidate at the end."
)
@click.option("--advisory", is_flag=True, help="Record the decision, and never block.")
@click.option("--seconds", type=click.IntRange(1), default=int(DEADLINE.total_seconds()), help="The time to wait.")
@click.option("--port", default=8044, show_default=True, help="The link's base URL is http://127.0.0.1:PORT/api.")
@click.pass_obj
def gate(
    link: Link,
    suite: int,
    repository: str,
    commit: str,
    card: int | None,
    base: str | None,
    checkout: str | None,
    advisory: bool,
    seconds: int,
    port: int,
) -> None:
    """Ask about a commit and decide. Exits 1 if the decision blocks."""

    def head() -> str | None:
        return checkout and subprocess.check_output(["git", "-C", checkout, "rev-parse", "HEAD"], text=True).strip()

    inbox = listening(link, port)
    station = Station(link, inbox, required=not advisory)
    subject = commit_subject(repository, commit, base) | ({"resource_id": f"card:{card}"} if card else {})
    decision = station.gate(suite, subject, head, wait=timedelta(seconds=seconds))
    click.echo(decision)
    if decision.report and not decision.passed:
        click.echo(f"Logs and failing tests: {link.evalbook_url.rstrip('/')}/p/{link.project_id}/gates?q={commit}")
    sys.exit(decision.blocks)


main.add_command(send_outcome)
main.add_command(show_funnel)
main.add_command(take_cards)
main.add_command(send_progress)
if __name__ == "__main__":
    main()
