"""An exact commit as the subject. Commands run on it in a runner; nothing here opens the repository."""

import re

from evalbook.accounts.access import Actor
from evalbook.evaluations.admission import Admission
from evalbook.evaluations.execution_modes.base import ExecutionMode
from evalbook.evaluations.models import Evaluation
from evalbook.evaluations.read import LoadedCase
from evalbook.platform.hooks import call_hooks
from evalbook.rules.evidence import StoredOutput
from evalbook.rules.refusal import invalid_field
from evalbook.rules.values import Json, encode
from evalbook.scorers.base import Sample, Score
from evalbook.scorers.checks import Check

_NO_OUTPUTS = StoredOutput(
    problem="unsupported",
    problem_reason_json=encode(
        "This check needs a dataset's outputs, and a commit has none. To run it on the commit, give it scope subject."
    ),
)


class RepositoryChange(ExecutionMode):
    def __init__(self, actor: Actor, admission: Admission) -> None:
        super().__init__(actor, admission)
        subject = admission.subject
        _require_hash("commit_sha", subject.get("commit_sha"))
        if subject.get("base_commit_sha") is not None:
            _require_hash("base_commit_sha", subject["base_commit_sha"])
        if self.repeats > 1:
            raise invalid_field("repeats", "A commit is checked once. Start another evaluation to check it again.")
        call_hooks("repository_named", actor, subject.get("repository_full_name"))

    @classmethod
    def obtain(cls, evaluation: Evaluation, cases: list[LoadedCase]) -> list[tuple[LoadedCase, StoredOutput]]:
        return [(case, _NO_OUTPUTS) for case in cases]

    @classmethod
    def cannot_run(cls, check: Check, sample: Sample) -> Score | None:
        return None


def _require_hash(name: str, value: Json) -> None:
    # One spelling for one commit, or it could have two current reports.
    if not (isinstance(value, str) and re.fullmatch("[0-9a-f]{40}", value)):
        problem = "Must be a commit's full hash, 40 lower-case hex digits, as `git rev-parse HEAD` prints it."
        raise invalid_field(f"subject.{name}", problem, "BAD_COMMIT")


MODE = RepositoryChange
