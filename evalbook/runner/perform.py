"""Carrying out one task: fetch, look at the protected paths, set up, run and conclude."""

import io
import logging
import shutil
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryFile
from threading import Event
from typing import IO

from evalbook.rules.values import JsonObject, encode, excerpt
from evalbook.runner.conclude import conclude
from evalbook.runner.git import CachedRepository
from evalbook.runner.limits import Stopped, Trouble
from evalbook.runner.protected import protected_changes
from evalbook.runner.sandbox import Unisolated
from evalbook.runner.step import Step, run_step
from evalbook.runner.watch import Log
from evalbook.scorers.base import Score
from evalbook.scorers.builtin.command import CASE_FILE, Command

logger = logging.getLogger(__name__)


def prove_sandbox(sandbox: Unisolated) -> None:
    """Raises Trouble unless a command really runs in it."""
    log, step = Log(), Step(command="true", timeout_seconds=60, files={"proof": b""})
    try:
        ending = run_step(sandbox, step, _no_folder, io.BytesIO(), log, Event())
    except OSError as error:
        raise Trouble(f"The sandbox could not be started: {error}.") from None
    if ending.exit_code != 0:
        raise Trouble(f"A trial command failed in the sandbox: {ending.broken_limit or log.last_line()}")


def _no_folder(_: IO[bytes]) -> None:
    """A case has only the files that it is given."""


class Attempt:
    def __init__(self, task: JsonObject, sandbox: Unisolated, cache: Path) -> None:
        self.task, self._sandbox, self._cache = task, sandbox, cache
        self.lease = {"id": task["id"], "attempt": task["attempt"]}
        self.stop = Event()
        self._log = Log()
        self._commit_sha: str | None = None
        self._detail: JsonObject = {"limits": sandbox.enforcement()}

    def perform(self) -> JsonObject | None:
        """The result as the server takes it, or None if it was stopped."""
        try:
            score = self._score()
        except Stopped:
            return None
        except Trouble as trouble:
            score = Score.error(str(trouble))
        except Exception as error:  # One odd task must not end the runner.
            logger.exception("Task %s hit a fault.", self.task["id"])
            score = Score.error(f"The runner could not finish: {str(error)[:300]}.")
        outcome = {"status": score.status, "score": score.value, "reason": score.reason}
        return (
            self.lease | outcome | {"commit_sha": self._commit_sha, "detail": self._detail | {"log": self._log.text()}}
        )

    def _score(self) -> Score:
        command, commit = Command(**self.task["command"]), self.task["commit"]
        self._detail["limits"]["time"] = f"{command.timeout_seconds:g} s"
        if commit is None:
            return self._run(command, _no_folder)
        repository = CachedRepository(self._cache, commit["clone_url"], self.stop)
        self._commit_sha = sha = _fetch(repository, "commit", commit["sha"])
        if command.protected_paths and (refusal := self._guard(repository, sha, command.protected_paths)):
            return refusal

        def check_out(archive: IO[bytes]) -> None:
            try:
                repository.write_archive(sha, archive, self._sandbox.limits.disk_mb)
            except Trouble as trouble:
                raise Trouble(f"The commit could not be checked out. {trouble}") from None

        return self._run(command, check_out)

    def _guard(self, repository: CachedRepository, sha: str, patterns: list[str]) -> Score | None:
        if self.task["commit"]["base_sha"] is None:
            raise Trouble("This check has protected paths, so the subject needs a base_commit_sha to compare with.")
        base_sha = _fetch(repository, "base commit", self.task["commit"]["base_sha"])
        if base_sha == sha:
            raise Trouble("The base commit is the commit itself, so no change to a protected path could show.")
        changes, links = repository.changes(base_sha, sha), repository.links(base_sha)
        touched = protected_changes(changes, patterns, list(links), lambda link: repository.read(links[link]))
        if not touched:
            return None
        self._detail["protected_changes"] = [f"{change.verb} {change.path[:500]}" for change in touched[:100]]
        named = ", ".join(f"{change.verb} {excerpt(change.path, width=200)}" for change in touched[:3])
        more = f" and {len(touched) - 3:,} more" if len(touched) > 3 else ""
        return Score.failed(f"The commit touches protected paths: {named}{more}.")

    def _run(self, command: Command, write_folder: Callable[[IO[bytes]], object]) -> Score:
        files = {name: text.encode() for name, text in (command.files or {}).items()}
        if self.task["case"] is not None:
            files[CASE_FILE] = encode(self.task["case"]).encode()
        reports = [name for name in (command.junit, command.result_file) if name]
        step = Step(command=command.run, timeout_seconds=command.timeout_seconds, files=files, reports=reports)
        with TemporaryFile() as prepared, io.BytesIO() as returned:
            if command.setup:
                self._set_up(replace(step, command=command.setup, is_setup=True), write_folder, prepared)
            write_folder = (lambda archive: shutil.copyfileobj(prepared, archive)) if command.setup else write_folder
            ending = run_step(self._sandbox, step, write_folder, returned, self._log, self.stop)
            self._detail.update(exit_code=ending.exit_code, seconds=round(ending.seconds, 3))
            return conclude(command, ending, returned, self._log, self._detail)

    def _set_up(self, step: Step, write_folder: Callable[[IO[bytes]], object], prepared: IO[bytes]) -> None:
        ending = run_step(self._sandbox, step, write_folder, prepared, self._log, self.stop)
        if ending.exit_code != 0:
            how = ending.broken_limit or f"exited with {ending.exit_code}"
            raise Trouble(f"The set-up {how}. {self._log.last_line()}".strip())
        prepared.seek(0)


def _fetch(repository: CachedRepository, role: str, sha: str) -> str:
    try:
        return repository.fetch(sha)
    except Trouble as trouble:
        raise Trouble(f"The {role} {sha} could not be fetched. {trouble}") from None
