"""What a runner is told about a task."""

from sqlalchemy import select

from evalbook.evaluations.models import Evaluation
from evalbook.evaluations.read import load_cases
from evalbook.platform.database import db
from evalbook.platform.secrets import decrypt
from evalbook.rules.values import JsonObject
from evalbook.scorers.base import Sample, Score
from evalbook.scorers.checks import Check
from evalbook.verification.models import Repository, Task


def load_work(evaluation_id: int, case_id: int, check_id: str) -> tuple[Evaluation, Check, Sample]:
    evaluation = db.session.get_one(Evaluation, evaluation_id)
    (case,) = load_cases(evaluation, [case_id])
    return evaluation, next(check for check in evaluation.suite_version.checks if check.id == check_id), case.sample


def brief_of(task: Task) -> JsonObject | Score:
    """The score instead, where there is nothing to run."""
    evaluation, check, sample = load_work(task.evaluation_id, task.case_id, task.check_id)
    assert check.rule
    brief: JsonObject = {"id": task.id, "attempt": task.attempt, "evaluation_id": evaluation.id, "check": check.id}
    brief |= {"is_gate": task.urgent, "command": check.rule.scorer.config(), "case": None, "commit": None}
    if check.scope == "case":
        selected = check.obstacle(sample) or check.rule.select(sample)
        if isinstance(selected, Score):
            return selected
        brief["case"] = {name: getattr(selected, name) for name in ("input", "expected", "output", "metadata")}
    if sample.kind == "subject":
        subject = evaluation.subject
        named = {"project_id": task.project_id, "full_name": subject["repository_full_name"]}
        encrypted_url = db.session.scalar(select(Repository.encrypted_url).filter_by(**named))
        if encrypted_url is None:
            return Score.error(f"The repository {named['full_name']} is no longer registered.")
        shas = {"sha": subject["commit_sha"], "base_sha": subject.get("base_commit_sha")}
        brief["commit"] = {"clone_url": decrypt(encrypted_url)} | shas
    elif brief["command"].get("protected_paths"):
        return Score.unsupported("protected_paths compares two commits, and this case is not a commit.")
    return brief
