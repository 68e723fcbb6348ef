"""Online rules whose pass rate has fallen."""

from collections.abc import Sequence
from datetime import datetime

from sqlalchemy import exists

from evalbook.accounts.access import Actor
from evalbook.platform.database import db
from evalbook.review.models import OnlineRule, RateDrop


def rules_dropped_since(actor: Actor, since: datetime) -> Sequence[OnlineRule]:
    has_dropped = exists().where(RateDrop.rule_id == OnlineRule.id, RateDrop.created_at >= since)
    return db.session.scalars(actor.select(OnlineRule).where(has_dropped).order_by(OnlineRule.name)).all()
