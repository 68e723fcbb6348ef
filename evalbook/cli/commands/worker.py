import click

from evalbook.cli import options


@click.command("worker")
@options.workers
def command(workers: int) -> None:
    """Run only the workers and the sweeper. Needs EVALBOOK_REDIS_URL."""
    from evalbook.cli.processes import run_processes

    run_processes(workers=workers)
