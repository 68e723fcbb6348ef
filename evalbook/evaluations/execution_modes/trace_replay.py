"""Recorded traces, scored as they were. A replay executes nothing and calls nothing."""

from evalbook.accounts.access import Actor
from evalbook.evaluations.admission import Admission
from evalbook.evaluations.execution_modes.base import ExecutionMode
from evalbook.evaluations.models import Case, Evaluation
from evalbook.evaluations.read import LoadedCase
from evalbook.evaluations.trace_prices import project_prices
from evalbook.platform.bulk import insert_rows
from evalbook.platform.database import transaction
from evalbook.rules.evidence import StoredOutput
from evalbook.rules.refusal import invalid_field
from evalbook.scorers.base import Sample, Score
from evalbook.scorers.checks import Check
from evalbook.traces.policy import policy_of
from evalbook.traces.release import trace_outputs
from evalbook.traces.spans import normal_id

MAX_TRACES = 500
_UNSUPPORTED = {
    "runner": Score.unsupported("A command cannot run here: trace replay executes nothing."),
    "model": Score.unsupported("A judge cannot run here: trace replay calls nothing. Use online scoring instead."),
}


class TraceReplay(ExecutionMode):
    def __init__(self, actor: Actor, admission: Admission) -> None:
        super().__init__(actor, admission)
        given = admission.trace_ids or []
        if not 1 <= len(given) <= MAX_TRACES:
            raise invalid_field("trace_ids", f"A replay takes 1 to {MAX_TRACES} traces, not {len(given):,}.")
        if self.repeats != 1:
            raise invalid_field(
                "repeats", "A trace was recorded once, so it has no repeats.", "EXECUTION_MODE_MISMATCH"
            )
        self.trace_ids = list(dict.fromkeys(map(normal_id, given)))

    def add_cases(self, evaluation: Evaluation) -> int:
        rows = [(evaluation.id, "trace", trace_id, 1, "queued") for trace_id in self.trace_ids]
        with transaction():
            insert_rows(Case, ("evaluation_id", "kind", "key", "repeat", "state"), rows)
        return len(rows)

    @classmethod
    def obtain(cls, evaluation: Evaluation, cases: list[LoadedCase]) -> list[tuple[LoadedCase, StoredOutput]]:
        project_id = evaluation.project_id
        trace_ids, policy = [case.key for case in cases], policy_of(project_id)
        return list(zip(cases, trace_outputs(project_id, trace_ids, policy, project_prices(project_id)), strict=True))

    @classmethod
    def cannot_run(cls, check: Check, sample: Sample) -> Score | None:
        return _UNSUPPORTED.get(check.runs_in)


MODE = TraceReplay
