"""Finding suite versions."""

from sqlalchemy import Select, select

from evalbook.accounts.access import Actor
from evalbook.platform.database import db
from evalbook.rules.refusal import not_found
from evalbook.suites.models import Suite, SuiteVersion


def get_suite_version(actor: Actor, suite_id: int, number: int | None = None) -> SuiteVersion:
    """With no number, the active one."""
    suite = actor.get(Suite, suite_id)
    query = select(SuiteVersion).filter_by(suite_id=suite.id, number=number or suite.active_number)
    version = db.session.scalar(query)
    if version is None:
        raise not_found("suite version")
    return version


def select_active_versions(actor: Actor) -> Select[SuiteVersion]:
    return actor.select(SuiteVersion).join(Suite).where(SuiteVersion.number == Suite.active_number)
