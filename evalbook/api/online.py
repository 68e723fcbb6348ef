from datetime import UTC

from marshmallow import Schema, fields, validate

from evalbook.accounts.access import Actor
from evalbook.api.routing import PageQuery, route
from evalbook.api.shapes import Time, any_json
from evalbook.peers.signing import new_secret
from evalbook.platform.paging import Page, page_of
from evalbook.review import rules
from evalbook.review.models import OnlineRule
from evalbook.review.results import STATUS_GROUPS, TraceResult, page_results
from evalbook.review.schemas import PastRunSchema, RuleChangesSchema, RuleSchema
from evalbook.review.summary import RuleSummary, summarize
from evalbook.rules.validation import Name
from evalbook.rules.values import JsonObject


class RuleSuiteAnswer(Schema):
    id = fields.Integer(attribute="suite_id")
    version = fields.Integer(attribute="number")


class OnlineRuleAnswer(Schema):
    id = fields.Integer()
    name = fields.String()
    suite = fields.Nested(RuleSuiteAnswer, attribute="suite_version")
    filter = fields.Dict()
    sample_rate = fields.Float()
    daily_budget_usd = fields.Float(allow_none=True)
    paused = fields.Boolean()
    reading_past = fields.Function(lambda rule: bool(rule.past_cursor), metadata={"type": "boolean"})
    webhook_url = fields.String(allow_none=True)
    created_by = fields.String()
    created_at = Time()


class SavedRuleAnswer(OnlineRuleAnswer):
    webhook_secret = fields.String(allow_none=True, metadata={"description": "Shown once, for a new webhook_url."})


class OnlineRateAnswer(Schema):
    counts = fields.Dict(attribute="rate.counts")
    pass_rate = fields.Float(attribute="rate.pass_rate", allow_none=True)
    interval = fields.List(fields.Float(), attribute="rate.interval", allow_none=True)


class PeriodAnswer(OnlineRateAnswer):
    since = Time()
    until = Time()


class OnlineCheckAnswer(OnlineRateAnswer):
    id = fields.String()
    periods = fields.List(fields.Nested(PeriodAnswer))


class DropAnswer(Schema):
    check = fields.String(attribute="check_id")
    earlier_rate = fields.Float()
    earlier_results = fields.Integer()
    recent_rate = fields.Float()
    recent_results = fields.Integer()
    created_at = Time()


class RuleSummaryAnswer(Schema):
    traces = fields.Dict(metadata={"description": "`matched` is the sum of the others."})
    checks = fields.List(fields.Nested(OnlineCheckAnswer))
    drops = fields.List(fields.Nested(DropAnswer))
    spent_today_usd = fields.Float()
    no_worker = fields.Boolean(metadata={"description": "Work is overdue, and no worker has taken it."})


class OnlineResultsQuery(PageQuery):
    check = Name()
    status = fields.String(validate=validate.OneOf(STATUS_GROUPS))
    since = fields.AwareDateTime(default_timezone=UTC)
    until = fields.AwareDateTime(default_timezone=UTC)


class OnlineResultAnswer(Schema):
    trace_id = fields.String()
    started_at = Time()
    check = fields.String()
    status = fields.String()
    score = fields.Float(allow_none=True)
    assurance = fields.String()
    reason = fields.String(allow_none=True)
    detail = any_json()


def _saved(saved: rules.SavedRule) -> JsonObject:
    return {**OnlineRuleAnswer().dump(saved.rule), "webhook_secret": saved.webhook_secret}


@route("POST", "/online-rules", role="admin", body=RuleSchema, answer=SavedRuleAnswer, status=201, once="atomic")
def create_online_rule(actor: Actor, body: JsonObject) -> JsonObject:
    """Create a rule that scores traces as they become complete."""
    return _saved(rules.create_rule(actor, body, new_secret))


@route("GET", "/online-rules", query=PageQuery, answer=OnlineRuleAnswer)
def list_online_rules(actor: Actor, query: JsonObject) -> Page[OnlineRule]:
    """List online rules."""
    return page_of(actor.select(OnlineRule), OnlineRule.id, **query)


@route("GET", "/online-rules/<id:rule_id>", answer=OnlineRuleAnswer)
def get_online_rule(actor: Actor, rule_id: int) -> OnlineRule:
    """Get an online rule."""
    return actor.get(OnlineRule, rule_id)


@route("PATCH", "/online-rules/<id:rule_id>", role="admin", body=RuleChangesSchema, answer=SavedRuleAnswer)
def change_online_rule(actor: Actor, rule_id: int, body: JsonObject) -> JsonObject:
    """Pause or resume a rule, or change its name, budget or webhook."""
    return _saved(rules.change_rule(actor, rule_id, body, new_secret))


@route("DELETE", "/online-rules/<id:rule_id>", role="admin")
def delete_online_rule(actor: Actor, rule_id: int) -> None:
    """Delete a rule with its results and their labels."""
    rules.delete_rule(actor, rule_id)


@route("POST", "/online-rules/<id:rule_id>/past", role="admin", body=PastRunSchema, answer=OnlineRuleAnswer, status=202)
def run_online_rule_over_past(actor: Actor, rule_id: int, body: JsonObject) -> OnlineRule:
    """Also score the traces from before the rule."""
    return rules.run_over_past(actor, rule_id, body["days"])


@route("GET", "/online-rules/<id:rule_id>/summary", query=PastRunSchema, answer=RuleSummaryAnswer)
def summarize_online_rule(actor: Actor, rule_id: int, query: JsonObject) -> RuleSummary:
    """Get a rule's pass rates over time, and what became of every matching trace."""
    return summarize(actor.get(OnlineRule, rule_id), query["days"])


@route("GET", "/online-rules/<id:rule_id>/results", query=OnlineResultsQuery, answer=OnlineResultAnswer)
def list_online_results(actor: Actor, rule_id: int, query: JsonObject) -> Page[TraceResult]:
    """List a rule's results, the latest scored first."""
    return page_results(actor.get(OnlineRule, rule_id), **query)
