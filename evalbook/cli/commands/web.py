import click

from evalbook.cli import options
from evalbook.cli.launch import launch


@click.command("web")
@options.host
@options.port
def command(host: str, port: int) -> None:
    """Serve only the pages and the API. Needs EVALBOOK_REDIS_URL."""
    launch(address=(host, port))
