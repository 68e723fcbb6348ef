"""What must hold once the faults have stopped. Each check yields a sentence for every violation."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from sqlalchemy import func, select

from drill.load import Asked, Load
from evalbook.evaluations.models import Lease
from evalbook.platform.database import db
from evalbook.platform.outbox import Message
from evalbook.reports.verify import NotIntact
from evalbook.rules.evidence import UNDECIDED
from evalbook.verification.models import Task
from examples.codebook.inbox import EVENTS_PATH
from tests.support.api import Api
from tests.support.bundles import verify

CANNOT_TELL = ("error", "inconclusive")


@dataclass
class Found:
    """An evaluation as the API shows it now."""

    asked: Asked
    evaluation: dict[str, Any]
    cases: dict[str, Any]
    report: dict[str, Any] | None

    @staticmethod
    def of(api: Api, asked: Asked, evaluation: dict[str, Any]) -> Found:
        report = api.request("GET", f"evaluations/{asked.id}/report")
        cases = {case["example_id"]: case for case in api.cases(evaluation)}
        return Found(asked, evaluation, cases, report.json() if report.ok else None)

    @property
    def statuses(self) -> dict[tuple[str, str], str]:
        return {(key, one["check"]): one["status"] for key, case in self.cases.items() for one in case["results"]}

    def __str__(self) -> str:
        return f"evaluation {self.asked.id} ({self.asked.kind})"


def violations(load: Load, undisturbed: dict[tuple[str, bool], Found]) -> Iterator[str]:
    api, found = load.api, []
    listed = {evaluation["id"]: evaluation for evaluation in api.list("evaluations")}
    yield from load.surprises
    for unasked in listed.keys() - {asked.id for asked in load.asked}:
        yield f"Twice: evaluation {unasked} was admitted beside the one that was acknowledged."
    for asked in load.asked:
        if asked.id not in listed:
            yield f"Lost: evaluation {asked.id} was acknowledged and is not there."
        elif not listed[asked.id]["verdict"]:
            yield f"Stuck: evaluation {asked.id} ({asked.kind}) is still {listed[asked.id]['status']}."
        else:
            found.append(one := Found.of(api, asked, listed[asked.id]))
            yield from _outputs_are_kept(one)
            yield from _results_are_written_once(one)
            yield from _report_verifies(api, one)
            yield from _differs_only_towards_cannot_tell(one, undisturbed[asked.kind, asked.good])
    yield from _gates_are_announced(load, [one for one in found if one.asked.kind == "gate"])
    yield from _spans_are_kept(load)
    yield from (f"Stuck: {number} {what} are left." for what, number in leftovers(api).items())


def leftovers(api: Api) -> dict[str, int]:
    queries = {
        "leases": select(func.count(Lease.id)),
        "runner tasks": select(func.count(Task.id)),
        "undelivered messages": select(func.count(Message.id)).where(Message.status != "delivered"),
    }
    with api.server.app.app_context():
        return {what: number for what, query in queries.items() if (number := db.session.scalar(query))}


def _outputs_are_kept(found: Found) -> Iterator[str]:
    lost = [key for key, output in found.asked.outputs.items() if found.cases.get(key, {}).get("output") != output]
    if lost:
        yield f"Lost: {len(lost)} acknowledged outputs of {found}, such as {lost[0]}."


def _results_are_written_once(found: Found) -> Iterator[str]:
    if changed := [key for key, case in found.asked.seen.items() if found.cases.get(key) != case]:
        yield f"Twice: {len(changed)} finished cases of {found} changed afterwards, such as {changed[0]}."
    states = Counter(case["state"] for case in found.cases.values())
    counted = {"passed": states["pass"], "failed": states["fail"], "undecided": states["undecided"]}
    counted |= {"done": sum(counted.values()), "total": len(found.cases)}
    if counted != found.evaluation["progress"]:
        yield f"Twice: {found} counts {found.evaluation['progress']}, and its cases are {counted}."


def _report_verifies(api: Api, found: Found) -> Iterator[str]:
    if found.report is None or found.report["body"]["verdict"] != found.evaluation["verdict"]:
        yield f"No report: {found} ended without one that has its verdict."
        return
    try:
        verify(api, api.bundle(found.evaluation))
    except NotIntact as error:
        yield f"Not intact: the bundle of {found}: {error}"


def _differs_only_towards_cannot_tell(found: Found, undisturbed: Found) -> Iterator[str]:
    verdict, right = found.evaluation["verdict"], undisturbed.evaluation["verdict"]
    if verdict != right and verdict not in CANNOT_TELL:
        yield f"Wrong verdict: {found} is {verdict}, and undisturbed it is {right}."
    statuses = found.statuses
    if wrong := [key for key, status in undisturbed.statuses.items() if statuses.get(key) not in (status, *UNDECIDED)]:
        yield f"Wrong result: {len(wrong)} in {found}, such as {wrong[0]}."


def _gates_are_announced(load: Load, gates: list[Found]) -> Iterator[str]:
    """An event may come again, but only under the same id."""
    events = defaultdict(set)
    for message in load.codebook.inbox.received:
        if message.path == EVENTS_PATH:
            events[message.body["evaluation_id"]].add((message.body["type"], message.webhook_id))
    newest = {gate.asked.good: gate for gate in sorted(gates, key=lambda gate: gate.asked.id)}
    for gate in gates:
        types = [event_type for event_type, _ in events[gate.asked.id]]
        if types != [f"evaluation.{gate.evaluation['status']}"]:
            yield f"Wrong events: {gate} is {gate.evaluation['status']}, and the receiver got {types}."
        if gate.report and (gate.report["status"] == "current") != (gate is newest[gate.asked.good]):
            yield f"Wrong supersession: the report of {gate} is {gate.report['status']}."


def _spans_are_kept(load: Load) -> Iterator[str]:
    for trace_id, sent in load.spans.items():
        stored = load.api.request("GET", f"traces/{trace_id}").json().get("spans", [])
        if sorted(span["span_id"] for span in stored) != sorted(sent):
            yield f"Lost: trace {trace_id} has {len(stored)} spans, and {len(sent)} were acknowledged."
