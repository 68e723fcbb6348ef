"""One drill: an undisturbed run, the faults under load, a wait for quiet, and the checks."""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from random import Random
from threading import Event, Thread
from typing import Any

from flask import Flask
from sqlalchemy import select, update
from sqlalchemy.exc import DBAPIError

from drill.checks import CANNOT_TELL, Found, leftovers, violations
from drill.faults import Saboteur
from drill.installations import INSTALLATIONS, LEASE_SECONDS, KillableRunner, poll
from drill.load import PATIENCE_SECONDS, Load
from evalbook.platform.database import changed_rows, db, transaction
from evalbook.platform.outbox import Message
from evalbook.rules.times import now
from tests.support.api import Api


@dataclass
class Aftermath:
    """An installation that is still running, after its faults."""

    load: Load
    undisturbed: dict[tuple[str, bool], Found]
    faults: list[str]
    seconds_to_settle: float

    def violations(self) -> list[str]:
        return list(violations(self.load, self.undisturbed))

    def figures(self) -> dict[str, str]:
        load, calm = self.load, {found.asked.id for found in self.undisturbed.values()}
        evaluations = [one for one in load.api.list("evaluations") if one["id"] not in calm]
        undecided = [one for one in evaluations if one["verdict"] in CANNOT_TELL]
        calls = Counter(request.id for request in load.target.requests + load.judge.requests)
        return {
            "Faults": _tally(self.faults),
            "Evaluations": _tally([asked.kind for asked in load.asked if asked.id not in calm]),
            "Cases": f"{sum(one['progress']['total'] for one in evaluations):,}",
            "Became “cannot tell”": _tally([_cause(one) for one in undecided]),
            "Spans": f"{sum(map(len, load.spans.values())):,}",
            "Requests sent again": f"{load.retries:,}",
            "Calls made more than once": f"{sum(times > 1 for times in calls.values()):,} of {len(calls):,}",
            "Quiet after the last fault": f"{self.seconds_to_settle:.0f} s",
        }


def _cause(evaluation: dict[str, Any]) -> str:
    return f"{evaluation['execution_mode']} with “{evaluation['ending_reason'] or 'undecided results'}”"


def _tally(names: list[str]) -> str:
    parts = ", ".join(f"{times} {name}" for name, times in Counter(names).most_common())
    return f"{len(names)} ({parts})" if names else "0"


@contextmanager
def drilled(database: str, folder: Path, faults: int, seed: int, pace: float = 1) -> Iterator[Aftermath]:
    """At a `pace` of 2 the faults come twice as fast."""
    with ExitStack() as cleanup:
        installation = INSTALLATIONS[database](folder, cleanup)
        api = Api(installation.server, installation.server.new_project())
        token = api.post("runners", {"name": "Drill", "isolation": "container"})["token"]
        runner = KillableRunner(api.server.url, token, folder)
        cleanup.callback(runner.stop)
        load = Load(api, folder, cleanup)
        undisturbed = _run_undisturbed(load)
        with _shortened_waits(api.server.app):
            load.begin()
            struck = Saboteur(installation, runner, load, Random(seed)).strike(faults, pace)
            last_fault_at = time.monotonic()
            load.end()
            poll(lambda: _is_quiet(api), PATIENCE_SECONDS, every=0.25)
        yield Aftermath(load, undisturbed, struck, time.monotonic() - last_fault_at)


def _run_undisturbed(load: Load) -> dict[tuple[str, bool], Found]:
    undisturbed = {}
    for asked in load.ask_each_once():
        body = load.api.report({"id": asked.id})["body"]
        assert body["verdict"] == ("pass" if asked.good else "fail"), f"Undisturbed, {asked.kind} gave {body['checks']}"
        undisturbed[asked.kind, asked.good] = Found.of(load.api, asked, load.api.get(f"evaluations/{asked.id}"))
    return undisturbed


def _is_quiet(api: Api) -> bool:
    # The last fault may have left the web process down.
    with suppress(AssertionError, OSError):
        return all(one["verdict"] for one in api.list("evaluations")) and not leftovers(api)
    return False


@contextmanager
def _shortened_waits(app: Flask) -> Iterator[None]:
    """A callback's next attempt is minutes away. The drill brings it nearer."""
    ended = Event()

    def shorten() -> None:
        while not ended.wait(0.5):
            soon = now() + timedelta(seconds=LEASE_SECONDS)
            with suppress(DBAPIError), app.app_context():
                if db.session.scalar(select(Message.id).where(Message.due_at > soon).limit(1)):
                    with transaction():
                        nearer = now() + timedelta(seconds=LEASE_SECONDS)
                        changed_rows(update(Message).where(Message.due_at > nearer).values(due_at=nearer))

    thread = Thread(target=shorten, daemon=True)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()
