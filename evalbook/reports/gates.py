"""What the Gates pages read: each subject's deciding report, its attempts, and gates that are under way."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import ColumnElement, Select, Text, func, select, type_coerce

from evalbook.accounts.access import Actor
from evalbook.evaluations.models import UNFINISHED, Case, CaseResult, Evaluation
from evalbook.evaluations.read import LoadedCase, load_cases
from evalbook.platform.database import db
from evalbook.reports.listing import select_listed_evaluations, select_reports
from evalbook.reports.models import Gate, Report
from evalbook.rules.values import JsonObject, as_text, decode, encode
from evalbook.rules.verdicts import verdict_sentence

_SHORT_SHA = 10
_REASON_CHARACTERS = 300


class SubjectName(NamedTuple):
    """A repository and its commit or, for any other subject, its values and no commit."""

    title: str
    commit: str | None


def name_subject(subject: JsonObject) -> SubjectName:
    if subject.get("kind") == "repository_change":
        return SubjectName(
            as_text(subject.get("repository_full_name")), as_text(subject.get("commit_sha"))[:_SHORT_SHA]
        )
    return SubjectName(", ".join(f"{name} {as_text(value)}" for name, value in subject.items()), None)


def select_deciding_reports(
    actor: Actor,
    *,
    verdict: str | None = None,
    suite_id: int | None = None,
    status: str | None = None,
    q: str | None = None,
) -> Select[Report]:
    """One for each gate: the report that is not superseded."""
    reports = select_reports(actor, verdict=verdict, suite_id=suite_id, status=status)
    return reports.where(Gate.current_evaluation_id == Report.evaluation_id, *_subject_holds(q))


def select_gates_under_way(actor: Actor, *, suite_id: int | None = None, q: str | None = None) -> Select[Evaluation]:
    query = select_listed_evaluations(actor).where(Evaluation.mode == "release_gate", Evaluation.status.in_(UNFINISHED))
    return query.where(*_subject_holds(q), *([Evaluation.suite_id == suite_id] if suite_id else []))


def _subject_holds(text: str | None) -> list[ColumnElement[bool]]:
    if not text:
        return []
    subject, stored = type_coerce(Evaluation.subject, Text), encode(text)[1:-1]
    anywhere, as_commit, as_base = (
        subject.icontains(before + stored, autoescape=True) for before in ("", '"commit_sha":"', '"base_commit_sha":"')
    )
    # A gate says nothing about its base commit, so a search for that commit must not show its pass.
    return [anywhere, as_commit | ~as_base]


def select_attempts(actor: Actor, gate: Gate) -> Select[Evaluation]:
    """Those that have ended."""
    return (
        select_listed_evaluations(actor).join(Report, Report.evaluation_id == Evaluation.id).filter_by(gate_id=gate.id)
    )


def select_attempts_under_way(actor: Actor, gate: Gate) -> Select[Evaluation]:
    same_gate = (Evaluation.origin_key == gate.origin_key, Evaluation.subject_digest == gate.subject_digest)
    return select_gates_under_way(actor, suite_id=gate.suite_id).where(*same_gate)


class Attempts(NamedTuple):
    total: int
    # Beside a pass, these may mean a flaky check that was run until it passed.
    failed: int


def count_attempts(reports: Sequence[Report]) -> dict[int | None, Attempts]:
    """By gate id."""
    rows = db.session.execute(
        select(Report.gate_id, func.count(), func.count().filter(Evaluation.verdict == "fail"))
        .join(Report.evaluation)
        .where(Report.gate_id.in_([report.gate_id for report in reports]))
        .group_by(Report.gate_id)
    )
    return {gate_id: Attempts(total, failed) for gate_id, total, failed in rows}


def explain_verdicts(reports: Sequence[Report]) -> dict[int, str]:
    """A sentence for each report's id. Where a check on the subject decided, its own reason says more than counts."""
    rows = db.session.execute(
        select(Case.evaluation_id, CaseResult.check_id, CaseResult.reason_json)
        .join_from(Case, CaseResult)
        .where(Case.evaluation_id.in_([report.evaluation_id for report in reports]), Case.kind == "subject")
        .where(CaseResult.status != "pass", CaseResult.reason_json.is_not(None))
    )
    reasons = {(evaluation_id, check_id): decode(reason) for evaluation_id, check_id, reason in rows}

    def explained(report: Report, check: JsonObject) -> JsonObject:
        reason = reasons.get((report.evaluation_id, check["id"]), "")[:_REASON_CHARACTERS]
        # A whole hash would push the cause out of a table's line.
        reason = re.sub(r"\b[0-9a-f]{40}\b", lambda sha: sha[0][:_SHORT_SHA], reason)
        return check | {"reason": f"`{check['id']}`: {reason}"} if reason else check

    return {
        report.id: verdict_sentence(report.body | {"checks": [explained(report, c) for c in report.body["checks"]]})
        for report in reports
    }


def subject_case(evaluation: Evaluation) -> LoadedCase | None:
    """The case that holds the results, logs and tests of the checks on the subject itself."""
    case_id = db.session.scalar(select(Case.id).filter_by(evaluation_id=evaluation.id, kind="subject"))
    return load_cases(evaluation, [case_id])[0] if case_id else None
