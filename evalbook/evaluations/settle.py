"""Writing what a job found: outputs and results, each once, under its lease."""

import secrets
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from sqlalchemy import update

from evalbook.evaluations.leases import fenced
from evalbook.evaluations.models import Case, CaseResult, Evaluation, Output
from evalbook.evaluations.read import NO_STORED_OUTPUT, LoadedCase
from evalbook.platform.bulk import insert_rows, update_rows
from evalbook.platform.database import changed_rows
from evalbook.platform.hooks import call_hooks
from evalbook.rules.digests import digest_of
from evalbook.rules.evidence import Result, StoredOutput, bodies_line
from evalbook.rules.values import encode_optional
from evalbook.scorers.samples import attach_output

_RESULT_COLUMNS = [column.name for column in CaseResult.__table__.columns]


def outcome_of(results: Mapping[str, Result]) -> str:
    statuses = {result.status for result in results.values()}
    if "fail" in statuses:
        return "fail"
    return "unchecked" if not statuses else "pass" if statuses == {"pass"} else "undecided"


def store_outputs(lease_id: int, execution_mode: str, obtained: Sequence[tuple[LoadedCase, StoredOutput]]) -> None:
    """Commit outputs that a job obtained, and give them to their cases."""
    for case, output in obtained:
        case.output = output
        attach_output(case.sample, output)
    rows = [(case.id, execution_mode, case.sample.source.get("trace_id"), *output) for case, output in obtained]
    with fenced(lease_id):
        insert_rows(Output, ("case_id", "execution_mode", "trace_id", *StoredOutput._fields), rows)


def _result_rows(cases: Sequence[LoadedCase]) -> list[tuple[Any, ...]]:
    return [
        (
            case.id,
            check_id,
            *result[:3],
            encode_optional(result[3]),
            encode_optional(result[4]),
            encode_optional(result[5]),
        )
        for case in cases
        for check_id, result in case.results.items()
    ]


def insert_results(cases: Sequence[LoadedCase]) -> None:
    """Store the results that these cases have so far. One that is already stored stays as it is."""
    insert_rows(CaseResult, _RESULT_COLUMNS, _result_rows(cases))


def delegate_cases(lease_id: int, evaluation: Evaluation, cases: Sequence[LoadedCase]) -> None:
    """Hand cases whose only unanswered checks need a runner to the `cases_delegated` hook."""
    if cases:
        with fenced(lease_id):
            insert_results(cases)
            waiting = update(Case).where(Case.id.in_([case.id for case in cases]))
            changed_rows(waiting.values(state="delegated", lease_id=None))
            call_hooks("cases_delegated", evaluation, cases)


def settle_cases(lease_id: int, evaluation_id: int, cases: Sequence[LoadedCase]) -> None:
    """Store the results of cases that have all of theirs, and mark the cases finished."""
    if not cases:
        return
    results, finished = _result_rows(cases), []
    for case in cases:
        salt = secrets.token_hex(16)
        bodies = bodies_line(salt, case.key, case.repeat, case.output or NO_STORED_OUTPUT, case.results)
        finished.append((outcome_of(case.results), salt, digest_of(bodies.encode()), None, case.id))
    outcomes = Counter(row[0] for row in finished)
    with fenced(lease_id):
        insert_rows(CaseResult, _RESULT_COLUMNS, results)
        update_rows(Case, ("state", "salt", "bodies_digest", "lease_id"), finished)
        changed_rows(
            update(Evaluation)
            .filter_by(id=evaluation_id)
            .values(
                done=Evaluation.done + len(finished),
                failed=Evaluation.failed + outcomes["fail"],
                undecided=Evaluation.undecided + outcomes["undecided"],
                passed=Evaluation.passed + outcomes["pass"],
                interruptions=0,
            )
        )
