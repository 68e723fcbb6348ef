"""What an execution mode does at admission and in a worker."""

from typing import Protocol

from sqlalchemy import insert, literal, select, true, union_all

from evalbook.accounts.access import Actor
from evalbook.datasets.models import Example
from evalbook.evaluations.admission import Admission
from evalbook.evaluations.models import Case, Evaluation
from evalbook.evaluations.read import LoadedCase
from evalbook.platform.bulk import CHUNK_ROWS
from evalbook.platform.database import changed_rows, transaction
from evalbook.rules.evidence import StoredOutput
from evalbook.rules.limits import MAX_CASES
from evalbook.rules.refusal import invalid_field
from evalbook.rules.values import JsonObject
from evalbook.scorers.base import Sample, Score
from evalbook.scorers.checks import Check
from evalbook.targets.endpoints import Call

# SQLite joins at most 500 SELECTs in one UNION.
_REPEATS_PER_STATEMENT = 250


class CalledTarget(Protocol):
    def call_for(self, variables: JsonObject, request_id: str) -> Call: ...


class ExecutionMode:
    """An instance serves one admission. Workers use only the class."""

    def __init__(self, actor: Actor, admission: Admission) -> None:
        """Refuse here whatever does not fit, before anything is stored."""
        self.actor, self.admission = actor, admission
        self.repeats = admission.repeats or 1
        self.settings: JsonObject = dict(admission.settings)

    def add_cases(self, evaluation: Evaluation) -> int:
        """Insert every case but the subject's, and count them."""
        return add_example_cases(evaluation, "queued")

    @classmethod
    def obtain(cls, evaluation: Evaluation, cases: list[LoadedCase]) -> list[tuple[LoadedCase, StoredOutput]]:
        """Outputs for claimed cases that have none. A case left without is missing."""
        return []

    @classmethod
    def target(cls, settings: JsonObject) -> CalledTarget | None:
        """What to call for each output, instead of `obtain`."""
        return None

    @classmethod
    def cannot_run(cls, check: Check, sample: Sample) -> Score | None:
        """Why a check that needs a model or a runner is unsupported in this mode, if it is."""
        if check.runs_in == "runner" and sample.kind == "subject":
            return Score.unsupported("A command on the subject needs a subject of kind repository_change.")
        if check.runs_in == "model" and (reason := sample.source.get("withheld_from_judges")):
            return Score.unsupported(reason)
        return None


def add_example_cases(evaluation: Evaluation, state: str) -> int:
    """A case for each example and repeat, with an example's repeats next to each other."""
    version, repeats, evaluation_id = evaluation.suite_version, evaluation.repeats, evaluation.id
    dataset = version.dataset_version
    if dataset is None or all(check.scope == "subject" for check in version.checks):
        return 0
    dataset_id, examples = dataset.id, dataset.example_count
    if examples * repeats > MAX_CASES:
        raise invalid_field("repeats", f"An evaluation may have at most {MAX_CASES:,} cases.", "TOO_LARGE")
    selects = [select(literal(repeat).label("repeat")) for repeat in range(1, repeats + 1)]
    groups = (selects[i : i + _REPEATS_PER_STATEMENT] for i in range(0, repeats, _REPEATS_PER_STATEMENT))
    numbers = union_all(*(select(union_all(*group).subquery()) for group in groups)).subquery()
    cases = (
        select(literal(evaluation_id), literal("example"), literal(state), Example.key, Example.position, numbers)
        .join_from(Example, numbers, true())
        .where(Example.version_id == dataset_id)
        .order_by(Example.position, numbers.c.repeat)
    )
    columns = ["evaluation_id", "kind", "state", "key", "position", "repeat"]
    step = 2 * CHUNK_ROWS // repeats
    for first in range(1, examples + 1, step):
        with transaction():
            chunk = cases.where(Example.position.between(first, first + step - 1))
            changed_rows(insert(Case).from_select(columns, chunk))
    return examples * repeats
