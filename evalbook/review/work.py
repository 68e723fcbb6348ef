"""A worker's turn on a rule: match new traces, score a batch, and write it once."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict

from sqlalchemy import select

from evalbook.platform.bulk import execute_many, fetch_rows, insert_rows
from evalbook.platform.database import add, db, transaction
from evalbook.platform.outbox import add_message
from evalbook.review.drops import Drop, RateWatch
from evalbook.review.judges import judge_digest
from evalbook.review.lease import LeaseLost, RuleLease, is_free
from evalbook.review.matching import Counts, add_counts, match_traces
from evalbook.review.models import SLOT_NS, WEBHOOK_CHANNEL, OnlineResult, OnlineRule, OnlineTrace, RateDrop
from evalbook.review.rules import current_models, enqueue_rule, todays_budget
from evalbook.review.scoring import Batch, ScoredTrace
from evalbook.rules.times import now, rfc3339
from evalbook.rules.values import encode_optional
from evalbook.targets.judging import judge_of
from evalbook.targets.models import NANOS_PER_USD, Budget
from evalbook.traces.models import Trace, TraceStore
from evalbook.traces.policy import policy_of
from evalbook.traces.retention import expired_among

_MOST_RESULTS = 4_000
# Rounds of a model's concurrency limit in one turn. Other jobs wait for no longer than that.
_ROUNDS_OF_CALLS = 4
_RESULT_COLUMNS = [column.name for column in OnlineResult.__table__.columns if column.name != "id"]
_SET_STATE = "UPDATE online_traces SET state = ? WHERE rule_id = ? AND trace_row_id = ?"


def due_rules(rule_id: int | None = None) -> Sequence[int]:
    queued = select(OnlineTrace.state).filter_by(rule_id=OnlineRule.id, state="queued").exists()
    unmatched = (OnlineRule.cursor < TraceStore.completed_traces) | (OnlineRule.past_cursor > 0)
    rules = select(OnlineRule.id).join(TraceStore, TraceStore.project_id == OnlineRule.project_id)
    rules = rules.where(is_free(), unmatched | (~OnlineRule.paused & queued))
    return db.session.scalars(rules.where(OnlineRule.id == rule_id) if rule_id else rules).all()


def work_on_rule(rule_id: int) -> None:
    if not due_rules(rule_id) or not (lease := RuleLease.claim(rule_id)):
        return
    # After a fault the lease is left to expire, which spaces the attempts out.
    with suppress(LeaseLost):
        rule = db.session.get_one(OnlineRule, rule_id)
        match_traces(lease, rule)
        if not rule.paused:
            _score_queued(lease, rule)
        lease.release()
        if due_rules(rule_id):
            enqueue_rule(rule_id)


def _score_queued(lease: RuleLease, rule: OnlineRule) -> None:
    version, project_id, models = rule.suite_version, rule.project_id, current_models(rule.project_id)
    called = {judge_of(check).model for check in version.checks if check.runs_in == "model"} & models.keys()
    size = min(
        [-(-_MOST_RESULTS // len(version.checks)), *(_ROUNDS_OF_CALLS * models[n]["concurrency"] for n in called)]
    )
    queued = select(OnlineTrace.trace_row_id, OnlineTrace.completion, OnlineTrace.started_ns, Trace.trace_id)
    queued = queued.join(Trace).where(OnlineTrace.rule_id == rule.id, OnlineTrace.state == "queued").limit(size)
    # Live traffic goes first, in order. The past follows, newest first.
    rows = fetch_rows(queued.where(OnlineTrace.completion > rule.first_cursor).order_by(OnlineTrace.completion))
    rows = rows or fetch_rows(queued.order_by(OnlineTrace.completion.desc()))
    if not rows:
        return
    policy, request_prefix = policy_of(project_id), f"online-{rule.id}-{rule.created_at.timestamp() * 1e6:.0f}"
    batch = Batch(project_id, policy, version.checks, models, request_prefix)
    judges = {check.id: judge_digest(version, check, models) for check in version.checks}
    budget_id = _budget_id(lease, rule) if called else None
    with lease.kept_alive():
        scored = batch.score(rows, budget_id)
    with transaction():
        expired = expired_among(project_id, [trace.trace_id for trace in scored])
        if policy_of(project_id).is_stricter_than(policy):
            # The reasons may quote what is now forbidden, and the cleaning may have passed these traces already.
            expired = {trace.trace_id for trace in scored}
        with lease.writing() as rule:
            _write(rule.id, scored, judges, expired)
            _watch(rule, scored)


def _budget_id(lease: RuleLease, rule: OnlineRule) -> int:
    if budget := todays_budget(rule):
        return budget.id
    with lease.writing() as rule:
        limit_nanos = round((rule.daily_budget_usd or 0) * NANOS_PER_USD)
        budget_id = add(Budget(project_id=rule.project_id, limit_nanos=limit_nanos)).id
        rule.budget_id, rule.budget_day = budget_id, now().toordinal()
    return budget_id


def _write(rule_id: int, scored: list[ScoredTrace], judges: dict[str, str], expired: set[str]) -> None:
    counts: Counts = Counter()
    rows, states = [], []
    for trace in scored:
        slot, state = trace.started_ns // SLOT_NS, trace.state
        counts[slot, "", "queued"] -= 1
        counts[slot, "", state] += 1
        states.append((state, rule_id, trace.row_id))
        for check_id, result in trace.results.items():
            counts[slot, check_id, result.status] += 1
            bodies = (None, None) if trace.trace_id in expired else map(encode_optional, (result.reason, result.detail))
            rows.append((rule_id, trace.row_id, trace.started_ns, check_id, judges[check_id], *result[:3], *bodies))
    insert_rows(OnlineResult, _RESULT_COLUMNS, rows)
    execute_many(_SET_STATE, states)
    add_counts(rule_id, counts)


def _watch(rule: OnlineRule, scored: list[ScoredTrace]) -> None:
    """A drop in the past is no news, and a judge's outage is no drop."""
    watches = {check.id: RateWatch(**rule.watches.get(check.id, {})) for check in rule.suite_version.checks}
    for trace in scored:
        for check_id, result in trace.results.items() if trace.completion > rule.first_cursor else ():
            if result.status != "error" and (drop := watches[check_id].add(result.status == "pass")):
                _announce(rule, check_id, drop)
    rule.watches = {check_id: asdict(watch) for check_id, watch in watches.items()}


def _announce(rule: OnlineRule, check_id: str, drop: Drop) -> None:
    row = add(RateDrop(rule_id=rule.id, check_id=check_id, **drop._asdict()))
    if rule.webhook_url:
        about = {"project_id": rule.project_id, "rule_id": rule.id, "rule": rule.name, "check": check_id}
        add_message(
            project_id=rule.project_id,
            kind="rate_dropped",
            about_id=row.id,
            title=f"{check_id} dropped in {rule.name}",
            channel=WEBHOOK_CHANNEL,
            channel_id=rule.id,
            url=rule.webhook_url,
            body={"type": "online.rate_dropped", "timestamp": rfc3339(now()), "data": about | drop._asdict()},
        )
