import click

from evalbook.cli import options
from evalbook.cli.launch import launch
lazy from evalbook.platform.settings import Settings
lazy from evalbook.rules.refusal import Refusal


@click.command("worker")
@options.workers
def command(workers: int) -> None:
    """Run only the workers and the sweeper. Needs EVALBOOK_REDIS_URL."""
    settings = Settings.from_environment()
    # With a new database of its own, it would look healthy while it took the real one's jobs and dropped them.
    if settings.redis_url and settings.missing_database:
        raise Refusal("NO_DATABASE", "A worker needs the web process's database. Set EVALBOOK_DATABASE_URL.")
    launch(workers=workers)
