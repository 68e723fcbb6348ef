"""Where a run happens. Both places are reached through the same client and routes."""

import os

import click

from evalbook.client import Client
from evalbook.client.shapes import Evaluation
from evalbook.rules.refusal import Refusal


class Place:
    """A server. Its admins choose the active versions, and its sweeper keeps evaluations moving."""

    activates_versions = False

    def __init__(self, client: Client) -> None:
        self.client = client

    def link(self, evaluation: Evaluation) -> str | None:
        return f"{self.client.url}/p/{evaluation['project_id']}/evaluations/{evaluation['id']}"

    def revive(self, evaluation_id: int) -> None:
        """Called while an evaluation makes no progress."""


def open_place(project: str | None) -> Place:
    url, key = (os.environ.get(name, "").strip() for name in ("EVALBOOK_URL", "EVALBOOK_API_KEY"))
    if not url:
        from evalbook.cli.running.data_folder import DataFolder

        if key:
            click.echo("EVALBOOK_API_KEY is set but EVALBOOK_URL is not, so this run uses no server.", err=True)
        return DataFolder(project)
    if not key:
        raise Refusal("NO_KEY", "EVALBOOK_URL is set, so EVALBOOK_API_KEY is needed. Settings has the keys.")
    if project is not None:
        raise Refusal("INVALID", "--project is for runs with no server. On a server, the key decides the project.")
    return Place(Client(url, key))
