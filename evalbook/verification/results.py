"""Taking a runner's result. How far it can be trusted is decided here, never by the runner."""

from sqlalchemy import delete

from evalbook.evaluations.delegation import record_delegated_result
from evalbook.platform.database import db, transaction
from evalbook.rules.evidence import UNDECIDED
from evalbook.rules.modes import lowest_assurance
from evalbook.rules.values import JsonObject, excerpt
from evalbook.scorers.base import Score
from evalbook.verification.briefs import load_work
from evalbook.verification.models import Task
from evalbook.verification.runners import Visit


def record_finished(visit: Visit, finished: JsonObject) -> None:
    score = Score(finished["status"], finished["score"], finished["reason"], detail=finished["detail"])
    settle_task(visit, finished["id"], finished["attempt"], score, finished["commit_sha"])


def settle_task(visit: Visit, task_id: int, attempt: int, score: Score, commit_sha: str | None = None) -> None:
    """Does nothing unless the runner still holds this very lease. A score with no detail is the server's own."""
    leased = delete(Task).filter_by(id=task_id, attempt=attempt, runner_id=visit.runner_id)
    columns = (Task.evaluation_id, Task.case_id, Task.check_id, Task.isolation)
    with transaction():
        task = db.session.execute(leased.returning(*columns)).first()
        if task is None:
            return
        evaluation, check, sample = load_work(task.evaluation_id, task.case_id, task.check_id)
        if evaluation.ending:
            return
        assurance = sample.assurance
        if score.detail is not None:
            is_isolated = task.isolation == visit.isolation == "container"
            isolation = "container" if is_isolated else "development_unisolated"
            detail = score.detail | {"runner": visit.name, "isolation": isolation, "commit_sha": commit_sha}
            if sample.kind == "subject":
                score = _for_commit(score, commit_sha, evaluation.subject["commit_sha"])
                assurance = "reported" if score.status in UNDECIDED else "platform_verified"
            if not is_isolated:
                assurance = lowest_assurance([assurance, isolation])
                score = _unfit_for_a_gate(score) if evaluation.mode == "release_gate" else score
            score = score._replace(detail=detail, value=None if score.status in UNDECIDED else score.value)
        result = check.result(score, assurance)._replace(detail=score.detail)
        record_delegated_result(task.case_id, task.check_id, result)


def _for_commit(score: Score, checked: str | None, wanted: str) -> Score:
    # A runner that could not fetch the commit has no hash to name.
    if checked == wanted or (checked is None and score.status == "error"):
        return score
    return Score("stale", None, f"The runner's result is for {excerpt(checked or 'no commit')}, not for {wanted}.")


def _unfit_for_a_gate(score: Score) -> Score:
    if score.status in UNDECIDED:
        return score
    return Score.unsupported(f"The runner was not isolated, so its result ({score.status}) cannot decide a gate.")
