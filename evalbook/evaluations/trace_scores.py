"""What suites have made of traces, in replays and as linked outputs."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import func, select

from evalbook.evaluations.models import OUTCOMES, Case, CaseResult, Evaluation, Output
from evalbook.platform.bulk import fetch_rows
from evalbook.platform.database import db
from evalbook.rules.values import decode
from evalbook.suites.models import Suite
from evalbook.traces.models import Trace, TraceStore


class CheckScore(NamedTuple):
    check_id: str
    status: str
    score: float | None
    reason: str | None


class SuiteScore(NamedTuple):
    suite_name: str
    evaluation_id: int
    created_at: datetime
    case_id: int
    outcome: str
    checks: list[CheckScore]


def latest_scores(project_id: int, traces: Sequence[Trace]) -> dict[str, list[SuiteScore]]:
    """By trace id, each suite's latest finished case, worst first."""
    trace_of = _latest_cases(project_id, traces)
    checks = defaultdict(list)
    results = select(CaseResult.case_id, CaseResult.check_id, CaseResult.status, CaseResult.score)
    results = results.add_columns(CaseResult.reason_json).where(CaseResult.case_id.in_(trace_of))
    for case_id, check_id, status, score, reason_json in fetch_rows(results.order_by(CaseResult.check_id)):
        checks[case_id].append(CheckScore(check_id, status, score, decode(reason_json)))
    cases = select(Suite.name, Evaluation.id, Evaluation.created_at, Case.id, Case.state).join_from(Case, Evaluation)
    rows = db.session.execute(cases.join(Suite, Suite.id == Evaluation.suite_id).where(Case.id.in_(trace_of)))
    found = defaultdict(list)
    for name, evaluation_id, created_at, case_id, state in sorted(rows, key=lambda row: OUTCOMES.index(row[4])):
        found[trace_of[case_id]].append(SuiteScore(name, evaluation_id, created_at, case_id, state, checks[case_id]))
    return dict(found)


def _latest_cases(project_id: int, traces: Sequence[Trace]) -> dict[int, str]:
    finished = Case.state.in_(OUTCOMES)
    copies = select(func.max(Case.id), Output.trace_id, Evaluation.suite_id).join_from(Output, Case).join(Evaluation)
    # The sum keeps SQLite on the index of trace ids, instead of going through the project's cases.
    copies = copies.where(Output.trace_id.in_([trace.trace_id for trace in traces]), finished)
    copies = copies.where(Evaluation.project_id + 0 == project_id).group_by(Output.trace_id, Evaluation.suite_id)
    rows = list(fetch_rows(copies))
    # An output that retention or a stricter policy erased no longer names its trace, but a replay's case still does.
    tightened = db.session.scalar(select(TraceStore.tightened_at).filter_by(project_id=project_id))
    if erased := [trace.trace_id for trace in traces if tightened or trace.erased_ns is not None]:
        replays = select(Evaluation.id).filter_by(project_id=project_id, execution_mode="trace_replay")
        cases = select(func.max(Case.id), Case.key, Evaluation.suite_id).join_from(Case, Evaluation)
        cases = cases.where(Case.evaluation_id.in_(replays), Case.kind == "trace", Case.key.in_(erased), finished)
        rows += fetch_rows(cases.group_by(Case.key, Evaluation.suite_id))
    latest = {(trace_id, suite_id): case_id for case_id, trace_id, suite_id in sorted(rows)}
    return {case_id: trace_id for (trace_id, _), case_id in latest.items()}
