import click

from evalbook.cli import options
lazy from evalbook.cli.processes import run_processes


@click.command("web")
@options.host
@options.port
def command(host: str, port: int) -> None:
    """Serve only the pages and the API. Needs EVALBOOK_REDIS_URL."""
    run_processes(address=(host, port))
