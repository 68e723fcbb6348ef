"""An online rule over the demo's traces."""

from evalbook.accounts.access import Actor
from evalbook.platform.database import db
from evalbook.review.models import OnlineRule
from evalbook.review.rules import create_rule, run_over_past
from evalbook.review.schemas import RuleSchema
from evalbook.rules.validation import load
from evalbook.suites.models import Suite

_SUITE, _RULE = "Live replies", "Support replies"


def add(actor: Actor) -> None:
    rule = db.session.scalar(actor.select(OnlineRule).filter_by(name=_RULE))
    # The suite may have been renamed since an interruption.
    if not rule and (suite := db.session.scalar(actor.select(Suite).filter_by(name=_SUITE))):
        given = load(RuleSchema(), {"name": _RULE, "suite": {"id": suite.id, "version": 1}})
        rule = create_rule(actor, given, new_secret=str).rule
    if rule:
        run_over_past(actor, rule.id, None)
