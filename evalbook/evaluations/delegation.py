"""Results that come from outside a job. Their case waits as `delegated`, holding no lease."""

from sqlalchemy import select

from evalbook.evaluations.dispatch import enqueue_evaluation
from evalbook.evaluations.leases import cases_in
from evalbook.evaluations.models import Case, Evaluation
from evalbook.evaluations.read import load_cases
from evalbook.evaluations.settle import insert_results
from evalbook.platform.database import db, transaction
from evalbook.rules.evidence import Result

# One job settles all the cases that came back since the last. Only the final few hold up the verdict, so only they
# get a job each.
_CASES_PER_JOB, _LAST_CASES = 50, 8


def record_delegated_result(case_id: int, check_id: str, result: Result) -> bool:
    """Whether the result was taken. It is not if the case has one, or was closed by an early ending."""
    with transaction():
        waiting = select(Case).filter_by(id=case_id, state="delegated").with_for_update(key_share=True)
        row = db.session.scalar(waiting)
        if row is None:
            return False
        evaluation = db.session.get_one(Evaluation, row.evaluation_id)
        (case,) = load_cases(evaluation, [case_id])
        if check_id in case.results:
            return False
        case.results[check_id] = result
        insert_results([case])
        if not case.unanswered(evaluation.suite_version.checks):
            row.state = "queued"
            if case_id % _CASES_PER_JOB == 0 or _is_near_the_end(evaluation):
                enqueue_evaluation(evaluation)
        return True


def _is_near_the_end(evaluation: Evaluation) -> bool:
    """Not only the very last case: results that arrive together do not see each other."""
    return db.session.scalar(cases_in(evaluation, "delegated").offset(_LAST_CASES).limit(1)) is None
