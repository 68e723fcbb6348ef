"""How suites have done over time."""

from collections import defaultdict
from collections.abc import Sequence

from sqlalchemy import func, select

from evalbook.evaluations.models import Evaluation
from evalbook.platform.database import db
from evalbook.reports.models import Report
from evalbook.rules.labels import REPRODUCTION

# A reproduction tries a few of a suite's examples, so its pass says nothing of the suite.
IS_OF_WHOLE_SUITE = Evaluation.label.is_distinct_from(REPRODUCTION)


def recent_reports(suite_ids: Sequence[int], limit: int) -> defaultdict[int, list[Report]]:
    """Each suite's reports for its last `limit` finished evaluations, oldest first."""
    age = func.row_number().over(partition_by=Evaluation.suite_id, order_by=Evaluation.id.desc()).label("age")
    finished = Evaluation.suite_id.in_(suite_ids), Evaluation.verdict.is_not(None), IS_OF_WHOLE_SUITE
    ranked = select(Evaluation.id, Evaluation.suite_id, age).where(*finished).subquery()
    query = select(ranked.c.suite_id, Report).join_from(ranked, Report, Report.evaluation_id == ranked.c.id)
    reports = defaultdict(list)
    for suite_id, report in db.session.execute(query.where(ranked.c.age <= limit).order_by(ranked.c.id)):
        reports[suite_id].append(report)
    return reports
