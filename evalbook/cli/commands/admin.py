import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click
lazy from sqlalchemy.exc import DBAPIError

lazy from evalbook.accounts import keys, sign_in
lazy from evalbook.accounts.access import operator_as_actor
lazy from evalbook.accounts.audit import record_about_installation
lazy from evalbook.accounts.projects import ensure_project
lazy from evalbook.accounts.schemas import EmailSchema, KeySchema, NameSchema
lazy from evalbook.operations import backups
lazy from evalbook.operations.backups import back_up, require_installation
lazy from evalbook.platform import compaction
lazy from evalbook.platform.app import create_base_app
lazy from evalbook.platform.database import is_sqlite, transaction
lazy from evalbook.platform.outages import cause_of, is_outage
lazy from evalbook.platform.settings import Settings
lazy from evalbook.reports import signing
lazy from evalbook.reports.signing import signing_key_named
lazy from evalbook.rules.refusal import Refusal
lazy from evalbook.rules.validation import load


@click.group("admin")
def command() -> None:
    """Manage the data folder directly, as its admin."""


@contextmanager
def _outages_explained() -> Iterator[None]:
    try:
        yield
    except DBAPIError as error:
        if not is_outage(error):
            raise
        raise Refusal("DATABASE_UNAVAILABLE", f"This could not be finished: {cause_of(error)}", status=503) from None


@contextmanager
def _in_installation() -> Iterator[None]:
    with create_base_app(Settings.from_environment()).app_context(), _outages_explained():
        yield


@command.command("create-key")
@click.option("--project", "project_name", required=True, help="The project's name. A new one is created.")
@click.option("--role", default="admin", show_default=True, type=click.Choice(["viewer", "member", "admin"]))
@click.option("--name", default="command line", show_default=True, help="How the key is listed in Settings.")
@_in_installation()
def create_key(project_name: str, role: str, name: str) -> None:
    """Print a new API key as JSON."""
    key = load(KeySchema(), {"name": name, "role": role})
    actor = operator_as_actor(ensure_project(**load(NameSchema(), {"name": project_name})), "the command line")
    token = keys.create_key(actor, **key)
    click.echo(json.dumps({"key": token, "project_id": actor.project_id, "organization_id": actor.organization_id}))


@command.command("reset-password")
@click.option("--email", required=True, help="The address that the person signs in with.")
@_in_installation()
def reset_password(email: str) -> None:
    """Print a new password for someone who lost theirs, and end their sessions."""
    click.echo(sign_in.reset_password(**load(EmailSchema(), {"email": email})))


@command.command("signing-key")
@click.option("--key-id", help="A report's key id, for a key from before a rotation.")
@_in_installation()
def signing_key(key_id: str | None) -> None:
    """Print the public key that `evalbook verify` needs."""
    click.echo(signing_key_named(key_id).public_pem, nl=False)


@command.command("rotate-signing-key")
@_in_installation()
def rotate_signing_key() -> None:
    """Sign new reports with a new key, and print its public half. Old reports stay verifiable."""
    require_installation()
    # With the wrong secret key, the new signing key would be one that the server cannot read.
    signing.private_signing_key()
    with transaction():
        key = signing.rotate_signing_key()
        record_about_installation("installation.signing_key_rotated", key_id=key.key_id)
    click.echo(key.public_pem, nl=False)


@command.command("backup")
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@_in_installation()
def backup(file: Path) -> None:
    """Write everything, the secret key included, to a new zip FILE. EvalBook may be running."""
    back_up(file)
    click.echo(f"Wrote {file}. It holds the secret key, so keep it as safe as the server.")


@command.command("restore")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@_outages_explained()
def restore(file: Path) -> None:
    """Fill an empty data folder and database from a backup."""
    rows = backups.restore(file, Settings.from_environment())
    click.echo(f"Restored {rows:,} rows and the secret key.")


@command.command("move-to-postgresql")
@click.argument("url")
@_in_installation()
def move_to_postgresql(url: str) -> None:
    """Copy this SQLite installation to the empty PostgreSQL database at URL."""
    rows = backups.move_to_postgresql(url)
    click.echo(f"Copied {rows:,} rows. Set EVALBOOK_DATABASE_URL to that URL, and keep the same secret key.")


@command.command("compact")
@_in_installation()
def compact() -> None:
    """Rewrite an SQLite database, so that its files hold nothing that was erased. Writers wait meanwhile."""
    if not is_sqlite():
        raise click.UsageError("This is for SQLite. On PostgreSQL, run VACUUM FULL.")
    require_installation()
    if not compaction.compact():
        message = "A reader, such as a backup, keeps erased data in the files. Run this again once it has ended."
        raise Refusal("DATABASE_BUSY", message, status=503)
    click.echo("Rewrote the database.")
