import click

from evalbook.cli import options


@click.command("web")
@options.host
@options.port
def command(host: str, port: int) -> None:
    """Serve only the pages and the API. Needs EVALBOOK_REDIS_URL."""
    from evalbook.cli.processes import run_processes

    run_processes(address=(host, port))
