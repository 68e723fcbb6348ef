"""Where a run happens. Both places are reached through the same client and routes."""

import os
import time
from contextlib import AbstractContextManager, nullcontext

from evalbook.client import Client
from evalbook.client.shapes import Evaluation
from evalbook.library.text import warn
from evalbook.rules.refusal import Refusal
lazy from evalbook.library.data_folder import DataFolder


class Place:
    """A server. Its admins choose the active versions, and its sweeper keeps evaluations moving."""

    activates_versions = False
    # A server cannot reach a pull request's own localhost, and must not be given its secrets.
    calls_targets = False

    def __init__(self, client: Client) -> None:
        self.client = client
        self._may_lack_a_runner = False

    def link(self, evaluation: Evaluation) -> str | None:
        return f"{self.client.url}/p/{evaluation['project_id']}/evaluations/{evaluation['id']}"

    def sleep(self, seconds: float) -> None:
        """Called between two looks at an evaluation."""
        time.sleep(seconds)

    def revive(self, evaluation_id: int) -> None:
        """Called while an evaluation makes no progress."""
        commands = f"evaluations/{evaluation_id}/commands"
        if self._may_lack_a_runner and self.client.request("GET", commands)["waits_for_a_runner"]:
            warn("Waiting for a runner: none is online in this project. The deadline ends the wait.")
            self._may_lack_a_runner = False

    def expect_commands(self) -> None:
        """Called before starting an evaluation that needs a runner."""
        self._may_lack_a_runner = True

    def executing_commands(self, evaluation_id: int) -> AbstractContextManager[None]:
        """A server has runners of its own."""
        return nullcontext()

    def saving_targets(self, *, needed: bool) -> AbstractContextManager[None]:
        """Held from saving a run's bindings and models until its evaluations have copied them."""
        return nullcontext()

    def is_borrowed(self, model_id: int) -> bool:
        """Whether a model connection is there only for runs, so that a run may change it."""
        return False

    def forget_targets(self) -> None:
        """Called when a run has ended."""

    def conclude(self, experiment_id: int) -> None:
        """Called when all of an experiment's evaluations have ended."""

    def pause(self, evaluation_ids: list[int]) -> None:
        """Called before leaving evaluations unfinished. A server goes on with the calls that are its own."""


def open_place(project: str | None, *, unisolated: bool = False) -> Place:
    url, key = (os.environ.get(name, "").strip() for name in ("EVALBOOK_URL", "EVALBOOK_API_KEY"))
    if not url:
        if key:
            warn("EVALBOOK_API_KEY is set but EVALBOOK_URL is not, so this run uses no server.")
        return DataFolder(project, unisolated=unisolated)
    if not key:
        raise Refusal("NO_KEY", "EVALBOOK_URL is set, so EVALBOOK_API_KEY is needed. Settings has the keys.")
    if project is not None:
        raise Refusal("INVALID", "--project is for runs with no server. On a server, the key decides the project.")
    if unisolated:
        raise Refusal("INVALID", "--unisolated is for runs with no server. On a server, its runners execute commands.")
    return Place(Client(url, key))
