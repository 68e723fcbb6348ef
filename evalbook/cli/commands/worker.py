import click

from evalbook.cli import options


@click.command("worker")
@options.workers
def command(workers: int) -> None:
    """Run only the workers and the sweeper. Needs EVALBOOK_REDIS_URL."""
    from evalbook.cli.processes import run_processes
    from evalbook.platform.settings import Settings
    from evalbook.rules.refusal import Refusal

    settings = Settings.from_environment()
    # With a new database of its own, it would look healthy while it took the real one's jobs and dropped them.
    if settings.redis_url and settings.missing_database:
        raise Refusal("NO_DATABASE", "A worker needs the web process's database. Set EVALBOOK_DATABASE_URL.")
    run_processes(workers=workers)
