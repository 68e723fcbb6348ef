"""The faults, and a seeded plan of them. The seed fixes their order and spacing, not where in the work they land."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from random import Random
from threading import Thread

import psutil
from redis import Redis, RedisError
from sqlalchemy import select
from sqlalchemy.exc import DBAPIError

from drill.installations import LEASE_SECONDS, Installation, KillableRunner, kill, poll
from drill.load import Load
from evalbook.evaluations.models import Case
from evalbook.platform.database import db
from tests.support.server import wait_for

_WORKERS = ("worker", "urgent")
_GAP_SECONDS = (0.2, 1.0)
# On SQLite, nobody can do the work of one who was paused inside a transaction.
_LONGEST_EXTRA_SECONDS = 3 * LEASE_SECONDS


@dataclass
class Saboteur:
    installation: Installation
    runner: KillableRunner
    load: Load
    random: Random
    _resumptions: list[Thread] = field(default_factory=list)

    def kill_web(self) -> None:
        """One process, or gunicorn with all of its own."""
        processes = self.installation.wait_for_processes("web")
        kill(*(processes if self.random.random() < 0.5 else processes[-1:]))

    def kill_worker(self) -> None:
        kill(self._a_worker())

    def kill_every_worker(self) -> None:
        kill(*self._running_workers())

    def kill_sweeper(self) -> None:
        kill(*self.installation.wait_for_processes("sweep"))

    def kill_runner(self) -> None:
        self.runner.kill_and_start()

    def pause_worker(self) -> None:
        """Past its lease and until another has done its cases, so that it wakes with stale results."""
        poll(lambda: bool(self._cases("leased")), LEASE_SECONDS)
        worker = self._a_worker(busiest=True)
        with suppress(psutil.NoSuchProcess):
            worker.suspend()
        held = set(self._cases("leased") or ())

        def is_redone() -> bool:
            unfinished = self._cases("leased", "queued")
            return unfinished is not None and held.isdisjoint(unfinished)

        def resume() -> None:
            time.sleep(LEASE_SECONDS + 1)
            poll(is_redone, _LONGEST_EXTRA_SECONDS)
            with suppress(psutil.NoSuchProcess):
                worker.resume()

        self._resumptions.append(Thread(target=resume))
        self._resumptions[-1].start()

    def _cases(self, *states: str) -> list[int] | None:
        with suppress(DBAPIError), self.installation.server.app.app_context():
            return list(db.session.scalars(select(Case.id).where(Case.state.in_(states))))
        return None

    def flush_redis(self) -> None:
        def flushed() -> bool:
            with suppress(RedisError), Redis.from_url(self.installation.server.redis_url) as redis:
                return bool(redis.flushall())
            return False

        wait_for(flushed, "Redis")

    def restart_redis(self) -> None:
        self.installation.restart_redis()

    def restart_database(self) -> None:
        self.installation.restart_database()

    def flap_target(self) -> None:
        self.load.target_flap.begin(self.random.choice((429, 500, 503, 503)), self.random.uniform(0.2, 0.8))

    def flap_receiver(self) -> None:
        self.load.receiver_flap.begin(self.random.choice((500, 503)), self.random.uniform(1, 3))

    def _running_workers(self) -> list[psutil.Process]:
        """A paused one is left to wake."""

        def running() -> list[psutil.Process]:
            with suppress(psutil.NoSuchProcess):
                return [one for one in self.installation.processes(*_WORKERS) if one.status() != psutil.STATUS_STOPPED]
            return []

        return wait_for(running, "a worker")

    def _a_worker(self, *, busiest: bool = False) -> psutil.Process:
        """Mostly the one with the most threads, which is making calls."""
        place, anyone = self.random.random(), self.random.random() < 0.4
        workers = self._running_workers()
        with suppress(psutil.NoSuchProcess):
            if busiest or not anyone:
                return max(workers, key=psutil.Process.num_threads)
        return workers[int(place * len(workers))]

    def strike(self, faults: int, pace: float) -> list[str]:
        """Returns the faults' names. The first ones are one of each kind."""
        plan = self.random.sample(list(_WEIGHTS), len(_WEIGHTS))
        plan += self.random.choices(list(_WEIGHTS), list(_WEIGHTS.values()), k=faults)
        try:
            for fault in plan[:faults]:
                time.sleep(self.random.uniform(*_GAP_SECONDS) / pace)
                fault(self)
        finally:
            for resumption in self._resumptions:
                resumption.join()
        return [fault.__name__.replace("_", " ") for fault in plan[:faults]]


_WEIGHTS: dict[Callable[[Saboteur], None], int] = {
    Saboteur.kill_web: 5,
    Saboteur.kill_worker: 5,
    Saboteur.kill_every_worker: 1,
    Saboteur.kill_sweeper: 2,
    Saboteur.kill_runner: 2,
    Saboteur.pause_worker: 3,
    Saboteur.flush_redis: 3,
    Saboteur.restart_redis: 2,
    Saboteur.restart_database: 1,
    Saboteur.flap_target: 3,
    Saboteur.flap_receiver: 3,
}
KINDS_OF_FAULT = len(_WEIGHTS)
