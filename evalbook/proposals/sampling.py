"""Reading failures for clustering: all of them, or an even sample where there are too many."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from sqlalchemy import ColumnElement, func, select

from evalbook.datasets.models import Example
from evalbook.evaluations.models import Case, CaseResult, Evaluation, Output
from evalbook.evaluations.read import ACCEPTED_OUTPUT
from evalbook.platform.bulk import fetch_rows
from evalbook.platform.database import db
from evalbook.proposals.failures import Failure
from evalbook.proposals.trends import Period
from evalbook.reports.breakdown import same_example
from evalbook.review.models import SLOT_NS, OnlineCount, OnlineResult, OnlineRule
from evalbook.rules.evidence import UNDECIDED
from evalbook.rules.values import as_text, decode
from evalbook.suites.models import SuiteVersion
from evalbook.traces.models import Trace, as_time
from evalbook.traces.policy import DAY_NS, policy_of
from evalbook.traces.release import ERASED, sample_of_trace

MOST_CASES, MOST_RESULTS, READ_CHARACTERS = 10_000, 40_000, 500
# Each costs a read of its trace.
MOST_ONLINE_RESULTS, ONLINE_DAYS = 2_000, 14
_PRIME, _GOLDEN = 1_000_003, 618_036


def _in_sample(row_id: Any, share: float) -> ColumnElement[bool]:
    """Multiplying ids by the golden ratio spreads a sample evenly, whatever pattern the rows repeat in."""
    chosen: ColumnElement[bool] = row_id % _PRIME * _GOLDEN % _PRIME < round(share * _PRIME)
    return chosen


def evaluation_failures(evaluations: Sequence[Evaluation]) -> tuple[list[Failure], float]:
    """The failures that were read, and their share of all."""
    cases = sum(one.failed + one.undecided for one in evaluations)
    share = min(1, MOST_CASES / (cases or 1))
    if any(len(one.suite_version.checks) * min(cases, MOST_CASES) > MOST_RESULTS for one in evaluations):
        counting = select(func.count()).select_from(Case).join(CaseResult)
        results = sum(db.session.scalars(counting.where(*_sampled(one, share))).one() for one in evaluations)
        share *= min(1, MOST_RESULTS / (results or 1))
    return [*_failures(run, _sampled(run, share), period) for period, run in enumerate(evaluations)], share


def read_texts(failures: Sequence[Failure]) -> None:
    """Give their reasons and inputs to failures of which only the cases were kept."""
    for evaluation_id in {one.evaluation_id for one in failures} - {None}:
        own = {(one.case_id, one.check): one for one in failures if one.evaluation_id == evaluation_id}
        cases = Case.id.in_({case_id for case_id, _ in own})
        for whole in _failures(db.session.get_one(Evaluation, evaluation_id), [cases]):
            if failure := own.get((whole.case_id, whole.check)):
                failure.reason, failure.input = whole.reason, whole.input


def _sampled(evaluation: Evaluation, share: float) -> list[ColumnElement[bool]]:
    failing = [Case.evaluation_id == evaluation.id, Case.state.in_(("fail", "undecided")), CaseResult.status != "pass"]
    return failing if share == 1 else [*failing, _in_sample(Case.id, share)]


def _failures(evaluation: Evaluation, conditions: list[ColumnElement[bool]], period: int = 0) -> Iterator[Failure]:
    stored: tuple[Any, ...] = (CaseResult.reason_json, Example.input_json, Output.output_json, Output.source_json)
    texts = (func.substr(column, 1, READ_CHARACTERS) for column in stored)
    # An output that a retry or an experiment copied has a source too.
    is_traced = Output.source_json.contains('"trace_id"')
    query = select(Case.id, Case.key, CaseResult.check_id, CaseResult.status, is_traced, *texts)
    query = query.join_from(Case, CaseResult)
    query = query.outerjoin(Example, same_example(evaluation)).outerjoin(Output, ACCEPTED_OUTPUT)
    built_in = _built_in(evaluation.suite_version)
    rows = fetch_rows(query.where(*conditions))
    for case_id, key, check, status, from_trace, reason, asked, output, source in rows:
        if asked is None and source:
            asked = source.partition('"input":')[2]
        yield Failure(
            check=check,
            status=status,
            key=key,
            reason=_beginning(reason) or "",
            input=_beginning(asked) or "",
            output=_beginning(output),
            is_prose=status != "fail" or check not in built_in,
            from_trace=bool(from_trace),
            period=period,
            evaluation_id=evaluation.id,
            case_id=case_id,
        )


def _beginning(stored: str | None) -> str | None:
    """The text of a stored value that may have been cut anywhere."""
    if not stored or stored == "null":
        return None
    if stored[0] != '"':
        return stored
    try:
        return as_text(decode(f'{stored}"'))
    except ValueError:
        return _beginning(stored[: stored.rindex("\\")])


def last_days(rule: OnlineRule) -> range:
    """Those up to its latest trace, as days since 1970 in UTC. A trace dated in the future does not move them."""
    so_far = (OnlineCount.rule_id == rule.id, OnlineCount.slot <= (time.time_ns() + DAY_NS) // SLOT_NS)
    last = (db.session.scalar(select(func.max(OnlineCount.slot)).where(*so_far)) or 0) * SLOT_NS // DAY_NS
    return range(max(0, last - ONLINE_DAYS + 1), last + 1)


def rule_failures(rule: OnlineRule, days: range) -> tuple[list[Failure], float]:
    failing = (
        OnlineResult.rule_id == rule.id,
        OnlineResult.status.in_(("fail", *UNDECIDED)),
        OnlineResult.started_ns.between(days.start * DAY_NS, days.stop * DAY_NS - 1),
    )
    share = min(1, MOST_ONLINE_RESULTS / (db.session.scalar(select(func.count()).where(*failing)) or 1))
    reason = func.substr(OnlineResult.reason_json, 1, READ_CHARACTERS)
    query = select(Trace, OnlineResult.check_id, OnlineResult.status, OnlineResult.started_ns, reason)
    query = query.join_from(OnlineResult, Trace).where(*failing, _in_sample(OnlineResult.id, share))
    policy, now_ns, built_in = policy_of(rule.project_id), time.time_ns(), _built_in(rule.suite_version)
    failures = []
    for trace, check, status, started_ns, stored in db.session.execute(query).all():
        sample = sample_of_trace(rule.project_id, trace.trace_id, policy)
        asked, output = (
            None if one is None else as_text(one)[:READ_CHARACTERS] for one in (sample.input, sample.output)
        )
        failures.append(
            Failure(
                check=check,
                status=status,
                key=trace.trace_id,
                reason=(ERASED.reason if policy.withholds_quotes(trace, now_ns) else _beginning(stored)) or "",
                input=asked or "",
                output=output,
                is_prose=status != "fail" or check not in built_in,
                from_trace=True,
                period=started_ns // DAY_NS - days.start,
            )
        )
    return failures, share


def scored_by_day(rule: OnlineRule, days: range) -> dict[str, list[Period]]:
    """For each check."""
    slots = DAY_NS // SLOT_NS
    query = select(OnlineCount.check_id, OnlineCount.slot, func.sum(OnlineCount.number))
    query = query.where(OnlineCount.rule_id == rule.id, OnlineCount.slot >= days.start * slots)
    scored: defaultdict[tuple[str, int], int] = defaultdict(int)
    for check, slot, number in fetch_rows(query.group_by(OnlineCount.check_id, OnlineCount.slot)):
        scored[check, slot // slots] += int(number)
    return {
        check.id: [Period(f"{as_time(day * DAY_NS):%d %b}", scored[check.id, day]) for day in days]
        for check in rule.suite_version.checks
    }


def _built_in(version: SuiteVersion) -> set[str]:
    return {check.id for check in version.checks if check.runs_in == "worker"}
