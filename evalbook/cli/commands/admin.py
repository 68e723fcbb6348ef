import json

import click


@click.group("admin")
def command() -> None:
    """Manage the data folder directly, as its admin."""
    from evalbook.platform.app import create_base_app
    from evalbook.platform.settings import Settings

    click.get_current_context().with_resource(create_base_app(Settings.from_environment()).app_context())


@command.command("create-key")
@click.option("--project", "project_name", required=True, help="The project's name. A new one is created.")
@click.option("--role", default="admin", show_default=True, type=click.Choice(["viewer", "member", "admin"]))
@click.option("--name", default="command line", show_default=True, help="How the key is listed in Settings.")
def create_key(project_name: str, role: str, name: str) -> None:
    """Print a new API key as JSON."""
    from evalbook.accounts import keys
    from evalbook.accounts.access import operator_as_actor
    from evalbook.accounts.projects import ensure_project
    from evalbook.accounts.schemas import KeySchema, NameSchema
    from evalbook.rules.validation import load

    key = load(KeySchema(), {"name": name, "role": role})
    actor = operator_as_actor(ensure_project(**load(NameSchema(), {"name": project_name})), "the command line")
    token = keys.create_key(actor, **key)
    click.echo(json.dumps({"key": token, "project_id": actor.project_id, "organization_id": actor.organization_id}))


@command.command("reset-password")
@click.option("--email", required=True, help="The address that the person signs in with.")
def reset_password(email: str) -> None:
    """Print a new password for someone who lost theirs, and end their sessions."""
    from evalbook.accounts import sign_in
    from evalbook.accounts.schemas import EmailSchema
    from evalbook.rules.validation import load

    click.echo(sign_in.reset_password(**load(EmailSchema(), {"email": email})))


@command.command("signing-key")
def signing_key() -> None:
    """Print the public key that `evalbook verify` needs."""
    from evalbook.reports.signing import current_signing_key

    click.echo(current_signing_key().public_pem, nl=False)
