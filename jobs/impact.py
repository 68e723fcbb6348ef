from evalbook.impact.prediction import note_verdict
from evalbook.reports.models import Report


def report_issued(report: Report) -> None:
    note_verdict(report)
