"""Lists of a project's reports and evaluations."""

from collections.abc import Sequence
from datetime import datetime

from sqlalchemy import Select, func, or_, select
from sqlalchemy.orm import contains_eager, joinedload

from evalbook.accounts.access import Actor
from evalbook.evaluations.models import Evaluation
from evalbook.evaluations.read import select_evaluations
from evalbook.platform.database import db
from evalbook.reports.history import IS_OF_WHOLE_SUITE
from evalbook.reports.models import Gate, Report
from evalbook.rules.times import now
from evalbook.suites.models import Suite, SuiteVersion

REPORT_STATUSES = ("current", "superseded", "expired")


def suites_by_name(actor: Actor) -> Sequence[Suite]:
    return db.session.scalars(actor.select(Suite).order_by(func.lower(Suite.name))).all()


def select_listed_evaluations(actor: Actor) -> Select[Evaluation]:
    return select_evaluations(actor).options(joinedload(Evaluation.suite_version).joinedload(SuiteVersion.suite))


def select_reports(
    actor: Actor, *, verdict: str | None = None, suite_id: int | None = None, status: str | None = None
) -> Select[Report]:
    query = (
        actor.select(Report)
        .join(Report.evaluation)
        .outerjoin(Report.gate)
        .options(
            contains_eager(Report.gate),
            contains_eager(Report.evaluation).joinedload(Evaluation.suite_version).joinedload(SuiteVersion.suite),
        )
    )
    if verdict:
        query = query.where(Evaluation.verdict == verdict)
    if suite_id:
        query = query.where(Evaluation.suite_id == suite_id)
    if status == "superseded":
        return query.where(Gate.current_evaluation_id != Report.evaluation_id)
    if status:
        query = query.where(or_(Gate.id.is_(None), Gate.current_evaluation_id == Report.evaluation_id))
        unexpired = or_(Report.expires_at.is_(None), Report.expires_at > now())
        query = query.where(unexpired if status == "current" else ~unexpired)
    return query


def latest_reports_not_passing(actor: Actor) -> Sequence[Report]:
    """Each suite's latest report, where that is not a pass."""
    latest = (
        select(func.max(Evaluation.id))
        .where(Evaluation.project_id == actor.project_id, Evaluation.verdict.is_not(None), IS_OF_WHOLE_SUITE)
        .group_by(Evaluation.suite_id)
        .correlate(None)
    )
    query = select_reports(actor).where(Report.evaluation_id.in_(latest), Evaluation.verdict != "pass")
    return db.session.scalars(query.order_by(Report.id.desc())).all()


def select_gates_blocked_since(actor: Actor, since: datetime) -> Select[Report]:
    """Their deciding reports. An abandoned commit stays blocked for ever, so only recent ones are news."""
    deciding = select_reports(actor).where(Gate.current_evaluation_id == Report.evaluation_id)
    return deciding.where(Evaluation.verdict != "pass", Report.issued_at >= since)
