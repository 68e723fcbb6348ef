"""How the installation is doing, for the health page and for Prometheus."""

import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import func, select
lazy from prometheus_client import CollectorRegistry, Counter, Gauge, generate_latest

from evalbook.accounts.access import Actor
from evalbook.evaluations.models import UNFINISHED, Evaluation
from evalbook.platform.database import db, is_sqlite
from evalbook.platform.outbox import Message
from evalbook.platform.queue import QueueState, queue_state
from evalbook.platform.settings import current_settings
from evalbook.rules.times import now
from evalbook.verification.models import Runner, Task

_LONG_WAIT_SECONDS = 60
_LONG_DELIVERY = timedelta(minutes=10)
_LITTLE_ROOM_BYTES = 200_000_000


@dataclass(frozen=True)
class Health:
    """The queue and the disk are the installation's. Everything else is the project's own."""

    queue: QueueState
    # None on PostgreSQL, whose disk is out of sight.
    free_bytes: int | None
    evaluations: dict[str, int]
    cases_left: int
    runners: list[Runner]
    waiting_tasks: int
    messages: dict[str, int]
    oldest_message_at: datetime | None

    def problems(self) -> Iterator[str]:
        queue = self.queue
        if self.free_bytes is not None and self.free_bytes < _LITTLE_ROOM_BYTES:
            yield f"The data folder's disk has {self.free_bytes / 1e6:,.0f} MB free. A full one takes no writes."
        if not queue.reachable:
            yield "Redis is out of reach, so no work starts. Nothing is lost: it goes on when Redis is back."
        elif queue.processes is not None:
            running = {process.kind for process in queue.processes}
            if absent := [kind for kind in ("worker", "sweeper") if kind not in running]:
                yield f"No {' or '.join(absent)} is running. Start `evalbook worker`."
        for lane in queue.lanes:
            if lane.oldest_seconds > _LONG_WAIT_SECONDS:
                yield f"A job has waited {lane.oldest_seconds:,.0f} seconds in the {lane.name} lane. Add workers."
        if self.waiting_tasks and not any(runner.online for runner in self.runners):
            yield "Checks are waiting for a runner, and none is online."
        if self.oldest_message_at and (waited := now() - self.oldest_message_at) > _LONG_DELIVERY:
            yield f"A delivery has not got through for {waited // timedelta(minutes=1):,} minutes. Check its receiver."
        if self.messages["given_up"]:
            yield "A delivery was given up. It can be sent again."


def health_of(actor: Actor) -> Health:
    unfinished = db.session.execute(
        select(Evaluation.status, func.count(), func.sum(Evaluation.total - Evaluation.done))
        .where(Evaluation.project_id == actor.project_id, Evaluation.status.in_(UNFINISHED))
        .group_by(Evaluation.status)
    ).all()
    undelivered = db.session.execute(
        select(Message.status, func.count(), func.min(Message.created_at))
        .where(Message.project_id == actor.project_id, Message.status.in_(["pending", "given_up"]))
        .group_by(Message.status)
    ).all()
    unclaimed = select(func.count()).select_from(Task).filter_by(project_id=actor.project_id, runner_id=None)
    return Health(
        queue=queue_state(),
        free_bytes=shutil.disk_usage(current_settings().data_dir).free if is_sqlite() else None,
        evaluations=dict.fromkeys(UNFINISHED, 0) | {status: count for status, count, _ in unfinished},
        cases_left=sum(int(left) for _, _, left in unfinished),
        runners=list(db.session.scalars(actor.select(Runner).order_by(Runner.id))),
        waiting_tasks=db.session.scalars(unclaimed).one(),
        messages={"pending": 0, "given_up": 0} | {status: count for status, count, _ in undelivered},
        oldest_message_at=next((oldest for status, _, oldest in undelivered if status == "pending"), None),
    )


def as_prometheus(actor: Actor) -> bytes:
    health, registry = health_of(actor), CollectorRegistry()

    def gauge(name: str, about: str, values: float | dict[str, float] | dict[str, int], label: str = "") -> None:
        metric = Gauge(f"evalbook_{name}", about, [label] if label else [], registry=registry)
        for key, value in values.items() if isinstance(values, dict) else [("", values)]:
            (metric.labels(key) if label else metric).set(value)

    queue, oldest = health.queue, health.oldest_message_at
    gauge("problems", "Things that the health page says need attention.", len(list(health.problems())))
    if health.free_bytes is not None:
        gauge("disk_free_bytes", "Room on the data folder's disk.", health.free_bytes)
    gauge("queue_up", "Whether the queue can be reached.", queue.reachable)
    gauge("queue_jobs", "Jobs waiting.", {lane.name: lane.waiting for lane in queue.lanes}, "lane")
    ages = {lane.name: lane.oldest_seconds for lane in queue.lanes}
    gauge("queue_oldest_job_seconds", "How long the oldest job has waited.", ages, "lane")
    if queue.processes is not None:
        kinds = [process.kind for process in queue.processes]
        gauge("processes", "Processes alive.", {kind: kinds.count(kind) for kind in ("worker", "sweeper")}, "kind")
    gauge("evaluations_unfinished", "Evaluations that have not ended.", health.evaluations, "status")
    gauge("cases_left", "Cases of those evaluations without their results.", health.cases_left)
    gauge("runners_online", "Runners online.", sum(runner.online for runner in health.runners))
    gauge("runner_tasks_waiting", "Checks waiting for a runner.", health.waiting_tasks)
    gauge("outbox_messages", "Messages not delivered.", health.messages, "status")
    waited = (now() - oldest).total_seconds() if oldest else 0
    gauge("outbox_oldest_pending_seconds", "How long the oldest pending message has waited.", waited)
    reports = Counter("evalbook_reports", "Reports issued.", ["ending", "verdict"], registry=registry)
    ended = select(Evaluation.ending, Evaluation.verdict, func.count()).filter_by(project_id=actor.project_id)
    for ending, verdict, count in db.session.execute(
        ended.where(Evaluation.verdict.is_not(None)).group_by(Evaluation.ending, Evaluation.verdict)
    ):
        reports.labels(ending, verdict).inc(count)
    # A counter made anew for each scrape has no time of creation worth telling.
    return b"".join(line for line in generate_latest(registry).splitlines(True) if b"_created" not in line)
