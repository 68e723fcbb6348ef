"""Pass rates of online rules that have fallen."""

from datetime import datetime

from sqlalchemy import func, select

from evalbook.accounts.access import Actor
from evalbook.platform.database import db
from evalbook.review.models import OnlineRule, RateDrop


def latest_drops(actor: Actor, since: datetime) -> list[tuple[OnlineRule, RateDrop]]:
    """One for each check of a rule, newest first."""
    latest = (
        select(func.max(RateDrop.id))
        .join(OnlineRule)
        .where(OnlineRule.project_id == actor.project_id, RateDrop.created_at >= since)
        .group_by(RateDrop.rule_id, RateDrop.check_id)
        .correlate(None)
    )
    query = select(OnlineRule, RateDrop).join_from(RateDrop, OnlineRule).where(RateDrop.id.in_(latest))
    return [(rule, drop) for rule, drop in db.session.execute(query.order_by(RateDrop.id.desc()))]
