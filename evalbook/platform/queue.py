"""The queue: RQ on Redis or, where there is none, threads in this process. That choice lives only here.

A job is a function in jobs/, named `module.function`, that takes ids and is safe to run twice. The
queue only hurries work along: the sweeper enqueues again whatever the database says is due.
"""

import faulthandler
import logging
import os
import socket
import threading
import time
from contextlib import suppress
from functools import cached_property
from importlib import import_module
from queue import SimpleQueue
from typing import Any, Literal, NamedTuple

from flask import Flask, current_app
lazy from redis import Redis, RedisError
lazy from redis.backoff import NoBackoff
lazy from redis.retry import Retry
lazy from rq import Queue, SimpleWorker

from evalbook.platform.database import after_commit
from evalbook.platform.outages import log_failure
from evalbook.platform.settings import current_settings
from evalbook.platform.stopping import awaited, stopping
from evalbook.rules.times import now

Lane = Literal["urgent", "bulk"]
log = logging.getLogger(__name__)

_THREADS: dict[Lane, int] = {"urgent": 1, "bulk": 2}
# How long a job that vanished with its worker keeps its twin out of the queue.
_WAITING_MARK_SECONDS = 10
# Jobs yield within seconds, so one that runs this long is stuck, and its worker exits.
_STUCK_JOB_SECONDS = 1_800
_PROCESSES, _ALIVE_SECONDS = "evalbook:processes", 9


class LaneState(NamedTuple):
    name: str
    waiting: int
    oldest_seconds: float


class Process(NamedTuple):
    kind: str
    name: str


class QueueState(NamedTuple):
    reachable: bool
    lanes: list[LaneState]
    # None where there is no telling: without Redis, or while it is out of reach.
    processes: list[Process] | None


def _call(job: str, ids: tuple[int, ...]) -> None:
    module, _, function = job.partition(".")
    try:
        with current_app.app_context():
            getattr(import_module(f"evalbook.jobs.{module}"), function)(*ids)
    except Exception as error:
        log_failure(log, f"The job {job}{ids} failed", error)


class ThreadQueue:
    def __init__(self, app: Flask) -> None:
        self._app = app
        self._lock = threading.Condition()
        self._unfinished = 0
        self._waiting: set[tuple[str, tuple[int, ...]]] = set()
        self._lanes: dict[Lane, SimpleQueue[tuple[str, tuple[int, ...]]]] = {}

    def put(self, job: str, ids: tuple[int, ...], lane: Lane) -> None:
        with self._lock:
            if lane not in self._lanes:
                self._lanes[lane] = SimpleQueue()
                for _ in range(_THREADS[lane]):
                    threading.Thread(target=self._work, args=[lane], daemon=True).start()
            if (job, ids) not in self._waiting:
                self._waiting.add((job, ids))
                self._unfinished += 1
                self._lanes[lane].put((job, ids))

    def wait_for_a_job(self, seconds: float) -> bool:
        """Wait at most this long for any job to end. Returns False, at once, if there is none."""
        with self._lock:
            if busy := bool(self._unfinished):
                self._lock.wait(seconds)
            return busy

    def announce(self, kind: str) -> None:
        """Each process has a queue of its own, so there is nobody to tell."""

    def state(self) -> QueueState:
        return QueueState(True, [], None)

    def _work(self, lane: Lane) -> None:
        with self._app.app_context():
            while True:
                job, ids = self._lanes[lane].get()
                with self._lock:
                    self._waiting.discard((job, ids))
                with awaited():
                    if not stopping.is_set():
                        _call(job, ids)
                with self._lock:
                    self._unfinished -= 1
                    self._lock.notify_all()


class RedisQueue:
    def __init__(self, url: str) -> None:
        self._url = url

    @cached_property
    def redis(self) -> Redis:
        # One quick retry covers a restarted Redis. A request must not wait for one that is down or frozen.
        return Redis.from_url(self._url, retry=Retry(NoBackoff(), 1), socket_connect_timeout=1, socket_timeout=1)

    def put(self, job: str, ids: tuple[int, ...], lane: Lane) -> None:
        try:
            if self.redis.set(_waiting_mark(job, ids), 1, nx=True, ex=_WAITING_MARK_SECONDS):
                queue = Queue(lane, self.redis, serializer="json")
                queue.enqueue(perform, job, *ids, job_timeout=-1, result_ttl=0, failure_ttl=3_600)
        except RedisError as error:
            log.warning("Redis did not take %s%s, so the sweeper will send it again: %s", job, ids, error)

    def announce(self, kind: str) -> None:
        """Keep saying that this process is alive. RQ's own list outlives a killed worker by minutes, but no flush."""

        def repeat() -> None:
            while True:
                with suppress(RedisError):
                    # Redis's clock, because the machines' own may differ.
                    seconds = self.redis.time()[0]
                    self.redis.zadd(_PROCESSES, {f"{kind} {socket.gethostname()}:{os.getpid()}": seconds})
                    self.redis.zremrangebyscore(_PROCESSES, 0, seconds - _ALIVE_SECONDS)
                time.sleep(_ALIVE_SECONDS / 3)

        threading.Thread(target=repeat, daemon=True).start()

    def state(self) -> QueueState:
        try:
            lanes = []
            for lane in _THREADS:
                queue = Queue(lane, self.redis, serializer="json")
                since = next((job.enqueued_at for job in queue.get_jobs(0, 1)), None)
                lanes.append(LaneState(lane, queue.count, (now() - since).total_seconds() if since else 0))
            alive: Any = self.redis.zrangebyscore(_PROCESSES, self.redis.time()[0] - _ALIVE_SECONDS, "+inf")
        except RedisError:
            return QueueState(False, [], None)
        return QueueState(True, lanes, sorted(Process(*name.decode().split(" ", 1)) for name in alive))

    def work(self, lanes: list[Lane]) -> None:
        class Worker(SimpleWorker):
            def subscribe(self) -> None:
                """Nobody sends these workers commands, and listening for them can hold up a stop."""

        self.announce("worker")
        try:
            # Its own connection, because a worker lengthens the timeout of the one it is given.
            Worker(lanes, connection=Redis.from_url(self._url), serializer="json").work(logging_level="WARNING")
        except RedisError as error:
            log.warning("A worker cannot reach Redis: %s", error)


def _waiting_mark(job: str, ids: tuple[int, ...]) -> str:
    return ":".join(["evalbook:waiting", job, *map(str, ids)])


def attach_queue(app: Flask, redis_url: str | None) -> None:
    app.extensions["queue"] = RedisQueue(redis_url) if redis_url else ThreadQueue(app)


def enqueue(job: str, *ids: int, lane: Lane = "bulk") -> None:
    """Queue a job unless its twin is waiting. In a transaction, it goes once that has committed."""
    after_commit(lambda: current_app.extensions["queue"].put(job, ids, lane))


def announce(kind: str) -> None:
    current_app.extensions["queue"].announce(kind)


def queue_state() -> QueueState:
    state: QueueState = current_app.extensions["queue"].state()
    return state


def has_worker_processes() -> bool:
    """Whether a second job on the same work could use another core."""
    return current_settings().redis_url is not None


def work(lanes: list[Lane]) -> None:
    """Be an RQ worker until told to stop."""
    current_app.extensions["queue"].work(lanes)


def perform(job: str, *ids: int) -> None:
    """What RQ calls."""
    with suppress(RedisError):
        current_app.extensions["queue"].redis.delete(_waiting_mark(job, ids))
    faulthandler.dump_traceback_later(_STUCK_JOB_SECONDS, exit=True)
    try:
        _call(job, ids)
    finally:
        faulthandler.cancel_dump_traceback_later()
