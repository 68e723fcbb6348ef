"""Writing what a job found: results, each once, under its lease."""

import secrets
from collections import Counter
from collections.abc import Mapping, Sequence

from sqlalchemy import update

from evalbook.evaluations.leases import fenced
from evalbook.evaluations.models import Case, CaseResult, Evaluation
from evalbook.evaluations.read import NO_STORED_OUTPUT, LoadedCase
from evalbook.platform.bulk import execute_many, insert_rows
from evalbook.platform.database import changed_rows
from evalbook.rules.digests import digest_of
from evalbook.rules.evidence import Result, bodies_line
from evalbook.rules.values import encode_optional

_RESULT_COLUMNS = [column.name for column in CaseResult.__table__.columns]
_SETTLE = f"UPDATE {Case.__tablename__} SET state = ?, salt = ?, bodies_digest = ?, lease_id = NULL WHERE id = ?"


def outcome_of(results: Mapping[str, Result]) -> str:
    statuses = {result.status for result in results.values()}
    if "fail" in statuses:
        return "fail"
    return "unchecked" if not statuses else "pass" if statuses == {"pass"} else "undecided"


def settle_cases(lease_id: int, evaluation_id: int, cases: Sequence[LoadedCase]) -> None:
    """Store the results of cases that have all of theirs, and mark the cases finished."""
    if not cases:
        return
    results, finished = [], []
    for case in cases:
        salt = secrets.token_hex(16)
        bodies = bodies_line(salt, case.key, case.repeat, case.output or NO_STORED_OUTPUT, case.results)
        finished.append((outcome_of(case.results), salt, digest_of(bodies.encode()), case.id))
        for check_id, (status, score, assurance, reason, facts, detail) in case.results.items():
            texts = (encode_optional(reason), encode_optional(facts), encode_optional(detail))
            results.append((case.id, check_id, status, score, assurance, *texts))
    outcomes = Counter(row[0] for row in finished)
    with fenced(lease_id):
        insert_rows(CaseResult, _RESULT_COLUMNS, results)
        execute_many(_SETTLE, finished)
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
