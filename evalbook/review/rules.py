"""Making, changing and removing online rules."""

import time
from collections.abc import Callable
from typing import NamedTuple

from sqlalchemy import delete, select

from evalbook.accounts.access import Actor
from evalbook.evaluations.call_settings import pin_judges
from evalbook.platform.bulk import delete_in_chunks
from evalbook.platform.database import add, changed_rows, db, lock, transaction
from evalbook.platform.outbox import withdraw_messages
from evalbook.platform.queue import enqueue
from evalbook.platform.secrets import encrypt
from evalbook.review.models import (
    WEBHOOK_CHANNEL,
    Label,
    OnlineCount,
    OnlineResult,
    OnlineRule,
    OnlineTrace,
    RateDrop,
)
from evalbook.rules.refusal import Refusal, invalid_field
from evalbook.rules.times import now
from evalbook.rules.values import JsonObject
from evalbook.suites.models import SuiteVersion
from evalbook.suites.read import get_suite_version
from evalbook.targets.budgets import require_worst_case
from evalbook.targets.models import NANOS_PER_USD, Budget, ModelConnection
from evalbook.traces.completion import latest_completion
from evalbook.traces.policy import DAY_NS, lock_store
lazy from evalbook.platform.outbound import check_url


class SavedRule(NamedTuple):
    """`webhook_secret` is there only when it is new."""

    rule: OnlineRule
    webhook_secret: str | None


def create_rule(actor: Actor, given: JsonObject, new_secret: Callable[[], str]) -> SavedRule:
    """`given` is what RuleSchema loaded. The rule takes the traces that become complete from now on."""
    actor.require("admin", "create an online rule")
    version = get_suite_version(actor, given["suite"]["id"], given["suite"]["version"])
    if "online" not in version.modes:
        problem = f"Version {version.number} of “{version.suite.name}” does not list the mode online."
        raise invalid_field("suite", problem, "MODE_NOT_APPLICABLE")
    if not any(check.scope == "case" and check.rule for check in version.checks):
        raise invalid_field("suite", "None of this suite's checks applies to a trace.")
    changes = {"daily_budget_usd": None} | {
        name: value for name, value in given.items() if name not in ("suite", "filter", "sample_rate")
    }
    with transaction():
        _require_usable(actor, version, changes, None)
        cursor = latest_completion(actor.project_id)
        rule = OnlineRule(
            project_id=actor.project_id,
            suite_version_id=version.id,
            filter=given["filter"],
            sample_rate=given["sample_rate"],
            created_by=actor.name,
            first_cursor=cursor,
            cursor=cursor,
        )
        secret = _apply(rule, changes, new_secret)
        return SavedRule(add(rule), secret)


def change_rule(actor: Actor, rule_id: int, changes: JsonObject, new_secret: Callable[[], str]) -> SavedRule:
    """`changes` is what RuleChangesSchema loaded. A new webhook address gets a new secret."""
    actor.require("admin", "change an online rule")
    with transaction():
        rule = actor.get(OnlineRule, rule_id)
        _require_usable(actor, rule.suite_version, changes, rule.id)
        lock(rule)
        if changes.get("webhook_url", rule.webhook_url) != rule.webhook_url:
            withdraw_messages(WEBHOOK_CHANNEL, rule.id)
        secret = _apply(rule, changes, new_secret)
        if rule.budget_id and rule.daily_budget_usd:
            db.session.get_one(Budget, rule.budget_id).limit_nanos = round(rule.daily_budget_usd * NANOS_PER_USD)
        enqueue_rule(rule.id)
    return SavedRule(rule, secret)


def _require_usable(actor: Actor, version: SuiteVersion, changes: JsonObject, rule_id: int | None) -> None:
    # Of two requests for one name, the second then sees the first.
    lock_store(actor.project_id)
    if db.session.scalar(actor.select(OnlineRule).filter_by(name=changes.get("name")).where(OnlineRule.id != rule_id)):
        message = "Another rule has this name."
        raise Refusal("NAME_TAKEN", f"name: {message}", status=409, fields={"name": [message]})
    if changes.get("webhook_url"):
        check_url(changes["webhook_url"], "webhook_url")
    if "daily_budget_usd" in changes:
        pinned: JsonObject = {}
        pin_judges(actor, version, pinned)
        for model in pinned.get("judges", {}).values():
            if changes["daily_budget_usd"] is None:
                raise invalid_field("daily_budget_usd", "This suite has a judge, so the rule needs a daily budget.")
            try:
                require_worst_case(model)
            except Refusal as refusal:
                raise invalid_field("daily_budget_usd", refusal.fields["budget_usd"][0], refusal.code) from None


def _apply(rule: OnlineRule, changes: JsonObject, new_secret: Callable[[], str]) -> str | None:
    secret = None
    if changes.get("webhook_url", rule.webhook_url) != rule.webhook_url:
        secret = new_secret() if changes["webhook_url"] else None
        rule.webhook_secret_encrypted = secret and encrypt(secret)
    for name, value in changes.items():
        setattr(rule, name, value)
    rule.worked_at = now()
    return secret


def run_over_past(actor: Actor, rule_id: int, days: int | None) -> OnlineRule:
    """Take the traces from before the rule too, newest first. None is taken twice."""
    actor.require("admin", "run an online rule over past traces")
    with transaction():
        lock(rule := actor.get(OnlineRule, rule_id))
        since_ns = max(0, time.time_ns() - days * DAY_NS) if days else 0
        rule.past_since_ns = min(since_ns, rule.past_since_ns) if rule.past_cursor else since_ns
        rule.past_cursor, rule.worked_at = rule.first_cursor, now()
        enqueue_rule(rule.id)
    return rule


def delete_rule(actor: Actor, rule_id: int) -> None:
    """With its results and their labels."""
    actor.require("admin", "delete an online rule")
    with transaction():
        lock(rule := actor.get(OnlineRule, rule_id))
        rule.paused, rule.lease_token = True, rule.lease_token + 1
        withdraw_messages(WEBHOOK_CHANNEL, rule_id)
    for bulky in (OnlineResult, OnlineTrace):
        delete_in_chunks(bulky, bulky.rule_id == rule_id)
    with transaction():
        lock(actor.get(OnlineRule, rule_id))
        for model in (OnlineResult, OnlineTrace, OnlineCount, RateDrop):
            changed_rows(delete(model).filter_by(rule_id=rule_id))
        changed_rows(delete(Label).filter_by(project_id=actor.project_id, scope=f"rule:{rule_id}"))
        changed_rows(delete(OnlineRule).filter_by(id=rule_id))


def enqueue_rule(rule_id: int) -> None:
    enqueue("review.work_on_rule", rule_id)


def current_models(project_id: int) -> JsonObject:
    models = db.session.scalars(select(ModelConnection).filter_by(project_id=project_id))
    return {model.name: model.snapshot() for model in models}


def todays_budget(rule: OnlineRule) -> Budget | None:
    return db.session.get(Budget, rule.budget_id) if rule.budget_day == now().toordinal() else None
