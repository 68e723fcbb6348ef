"""Online rules: the list, the form and a rule's page."""

from datetime import UTC
from math import floor
from typing import NamedTuple

from flask import flash, render_template, request
from flask.typing import ResponseReturnValue
from marshmallow import fields, validate

from evalbook.peers.signing import new_secret
from evalbook.platform.database import db
from evalbook.review import rules
from evalbook.review.models import OnlineRule
from evalbook.review.results import STATUS_GROUPS, heads_of, page_results
from evalbook.review.schemas import PastRunSchema, RuleChangesSchema, RuleFilterSchema
from evalbook.review.summary import Period, summarize
from evalbook.rules.refusal import Refusal
from evalbook.rules.validation import Name, Whole, load
from evalbook.suites.read import select_active_versions
from evalbook.traces.policy import policy_of
from evalbook.web.forms import load_form, load_query, page_after
from evalbook.web.shell import Link, current_actor, project_blueprint, see_other

blueprint = project_blueprint("online")
NAVIGATION = [Link("main", 65, "Online", "online.index")]


class _RuleForm(RuleChangesSchema):
    name = Name(required=True)
    suite = Whole(required=True)
    percent = fields.Float(load_default=100, validate=validate.Range(0, 100, min_inclusive=False))
    past_days = Whole(1, 36_500)


class _View(PastRunSchema):
    check = Name()
    status = fields.String(validate=validate.OneOf(STATUS_GROUPS), load_default="not_passed")
    since = fields.AwareDateTime(default_timezone=UTC)
    until = fields.AwareDateTime(default_timezone=UTC)


class _Mark(NamedTuple):
    """Coordinates are percentages, from the top left."""

    period: Period
    x: float
    y: float
    top: float
    bottom: float


def _chart(periods: list[Period]) -> tuple[float, list[_Mark]]:
    """The lowest rate on the axis, and a mark in the middle of each period."""
    intervals = [period.rate.interval or (0, 1) for period in periods]
    low = min(floor(min(interval[0] for interval in intervals) * 10), 9) / 10
    start, length, marks = periods[0].since, periods[-1].until - periods[0].since, []
    for period, (lower, upper) in zip(periods, intervals, strict=True):
        middle = (period.since - start + (period.until - period.since) / 2) / length
        heights = (round((1 - rate) / (1 - low) * 100, 2) for rate in (period.rate.pass_rate or 0, upper, lower))
        marks.append(_Mark(period, round(middle * 100, 2), *heights))
    return low, marks


@blueprint.get("/online")
def index() -> ResponseReturnValue:
    found = db.session.scalars(current_actor().select(OnlineRule).order_by(OnlineRule.name)).all()
    return render_template("online/index.html", rules=[(rule, summarize(rule, 7)) for rule in found])


@blueprint.get("/online/new")
def new(refusal: Refusal | None = None) -> ResponseReturnValue:
    actor = current_actor()
    actor.require("admin", "create an online rule")
    versions = [version for version in db.session.scalars(select_active_versions(actor)) if "online" in version.modes]
    return render_template("online/new.html", versions=versions, refusal=refusal), refusal.status if refusal else 200


def _posted_filter() -> object:
    """Its controls are named `filter.name` and so on, as the API's errors name them."""
    given = {name: value for name in RuleFilterSchema().fields if (value := request.form.get(f"filter.{name}"))}
    schema = RuleChangesSchema.from_dict({"filter": fields.Nested(RuleFilterSchema)})
    return load(schema(), {"filter": given})["filter"]


@blueprint.post("/online")
def create() -> ResponseReturnValue:
    try:
        form = load_form(_RuleForm)
        past_days, suite = form.pop("past_days", None), {"id": form.pop("suite"), "version": None}
        form["sample_rate"] = form.pop("percent") / 100
        saved = rules.create_rule(current_actor(), form | {"suite": suite, "filter": _posted_filter()}, new_secret)
    except Refusal as refusal:
        return new(refusal)
    if past_days:
        rules.run_over_past(current_actor(), saved.rule.id, past_days)
    return _after_saving(saved)


def _after_saving(saved: rules.SavedRule) -> ResponseReturnValue:
    if saved.webhook_secret:
        # No redirect: the secret would have to wait in a cookie.
        return render_template("online/secret.html", rule=saved.rule, secret=saved.webhook_secret)
    return see_other(".show", rule_id=saved.rule.id)


@blueprint.get("/online/<id:rule_id>")
def show(rule_id: int) -> ResponseReturnValue:
    rule, wanted = current_actor().get(OnlineRule, rule_id), load_query(_View)
    days = wanted.pop("days")
    summary = summarize(rule, days)
    earliest = min((check.periods[0].since for check in summary.checks if check.periods), default=None)
    results = page_results(rule, **{"since": earliest} | wanted, after=page_after(), limit=25)
    return render_template(
        "online/show.html",
        rule=rule,
        days=days,
        summary=summary,
        wanted=wanted,
        results=results,
        heads=heads_of(rule.project_id, results.items),
        policy=policy_of(rule.project_id),
        chart=_chart,
    )


@blueprint.get("/online/<id:rule_id>/settings")
def settings(rule_id: int, refusal: Refusal | None = None) -> ResponseReturnValue:
    current_actor().require("admin", "change an online rule")
    page = render_template("online/settings.html", rule=current_actor().get(OnlineRule, rule_id), refusal=refusal)
    return page, refusal.status if refusal else 200


@blueprint.post("/online/<id:rule_id>/settings")
def change(rule_id: int) -> ResponseReturnValue:
    try:
        changes = {"daily_budget_usd": None, "webhook_url": None} | load_form(RuleChangesSchema)
        return _after_saving(rules.change_rule(current_actor(), rule_id, changes, new_secret))
    except Refusal as refusal:
        return settings(rule_id, refusal)


@blueprint.post("/online/<id:rule_id>/<any(pause, resume):action>")
def pause(rule_id: int, action: str) -> ResponseReturnValue:
    return _after_saving(rules.change_rule(current_actor(), rule_id, {"paused": action == "pause"}, new_secret))


@blueprint.post("/online/<id:rule_id>/past")
def run_over_past(rule_id: int) -> ResponseReturnValue:
    try:
        rules.run_over_past(current_actor(), rule_id, **load_form(PastRunSchema))
    except Refusal as refusal:
        return settings(rule_id, refusal)
    return see_other(".show", rule_id=rule_id)


@blueprint.post("/online/<id:rule_id>/delete")
def delete(rule_id: int) -> ResponseReturnValue:
    rules.delete_rule(current_actor(), rule_id)
    flash("The rule was deleted.")
    return see_other(".index")
