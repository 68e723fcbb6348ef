from evalbook.evaluations import erasure
from evalbook.platform.queue import enqueue
from evalbook.traces import completion
lazy from evalbook.reports.models import Report

_PROJECTS_AT_ONCE = 20


def complete_quiet_traces() -> None:
    for _ in range(_PROJECTS_AT_ONCE):
        if not (project_id := completion.project_with_quiet_traces()):
            return
        completion.complete_quiet_traces(project_id)
    enqueue("traces.complete_quiet_traces")


def erase_expired_bodies() -> None:
    erasure.erase_expired_bodies()
    if erasure.is_erasure_due():
        enqueue("traces.erase_expired_bodies")


def report_issued(report: Report) -> None:
    erasure.erase_before_report(report.evaluation_id, report.project_id)


def sweep() -> None:
    if completion.project_with_quiet_traces():
        enqueue("traces.complete_quiet_traces")
    if erasure.is_erasure_due():
        enqueue("traces.erase_expired_bodies")
