"""Reading a report."""

from sqlalchemy import select

from evalbook.evaluations.models import Evaluation
from evalbook.platform.database import db
from evalbook.reports.models import Report
from evalbook.rules.refusal import Refusal
from evalbook.rules.values import JsonObject


def report_of(evaluation: Evaluation) -> Report:
    report = db.session.scalar(select(Report).filter_by(evaluation_id=evaluation.id))
    if report is None:
        message = f"The evaluation is {evaluation.status}. Its report comes when it ends."
        raise Refusal("REPORT_NOT_READY", message, status=409)
    return report


def describe_report(report: Report) -> JsonObject:
    """The status can change, so it stands outside the signed body."""
    return {
        "id": report.id,
        "status": report.status,
        "digest": report.digest,
        "signature": report.signature,
        "body": report.body,
    }
