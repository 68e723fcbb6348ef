import click

from evalbook.cli import options
from evalbook.cli.launch import launch


@click.command("serve")
@options.host
@options.port
@options.workers
@click.option("--demo", is_flag=True, help="Add a sample project at the first start.")
@click.option(
    "--allow-host",
    "allow_hosts",
    multiple=True,
    metavar="HOST[:PORT]",
    help="A non-public address that EvalBook may call. Repeat it for more.",
)
def command(host: str, port: int, workers: int, demo: bool, allow_hosts: tuple[str, ...]) -> None:
    """Run everything on this machine: pages, API, queue and workers."""
    launch(address=(host, port), workers=workers, demo=demo, allow_hosts=allow_hosts)
