"""A job's work on an evaluation: claim cases, obtain their outputs, score them and settle them."""

import time

from evalbook.evaluations.dispatch import end_early, enqueue_evaluation
from evalbook.evaluations.execution_modes import execution_mode_named
from evalbook.evaluations.leases import claim_cases
from evalbook.evaluations.models import Evaluation
from evalbook.evaluations.read import LoadedCase, load_cases
from evalbook.evaluations.settle import settle_cases
from evalbook.platform.bulk import CHUNK_CHARACTERS
from evalbook.platform.queue import has_worker_processes
from evalbook.rules.times import now
from evalbook.scorers.base import Score

# After this long a job goes to the back of the queue, so that short work never waits behind long work.
TIME_SLICE_SECONDS = 1.0
_FIRST_CLAIM, _LARGEST_CLAIM = 100, 2_000
_NOT_SCORED = Score("missing", None, "The evaluation ended before this case was scored.")


def end_if_overdue(evaluation: Evaluation) -> None:
    unfinished_work = evaluation.accepts_outputs or evaluation.done < evaluation.total
    if evaluation.ending is None and evaluation.deadline <= now() and unfinished_work:
        end_early(evaluation, "failed", "the deadline passed before the evaluation finished.")


def execute_cases(lease_id: int, evaluation: Evaluation) -> bool:
    """Work for one time slice. Returns whether due cases may be left."""
    evaluation_id, claim_size = evaluation.id, _FIRST_CLAIM
    stop_at = time.monotonic() + TIME_SLICE_SECONDS
    end_if_overdue(evaluation)
    while case_ids := claim_cases(lease_id, evaluation, claim_size):
        if (
            claim_size == _FIRST_CLAIM
            and evaluation.total - evaluation.done > _LARGEST_CLAIM
            and has_worker_processes()
        ):
            # An idle worker takes this job and joins in.
            enqueue_evaluation(evaluation)
        cases = load_cases(evaluation, case_ids)
        settle_cases(lease_id, evaluation_id, _score(evaluation, cases, stop_at))
        if time.monotonic() > stop_at:
            return True
        average_size = sum(case.size for case in cases) // len(cases) + 1
        claim_size = max(1, min(_LARGEST_CLAIM, CHUNK_CHARACTERS // average_size))
    return False


def _score(evaluation: Evaluation, cases: list[LoadedCase], stop_at: float) -> list[LoadedCase]:
    """The cases that were scored in time. There is always at least one."""
    checks, ended = evaluation.suite_version.checks, evaluation.ending is not None
    if not ended:
        unanswered = [case for case in cases if case.output is None and case.kind != "subject"]
        execution_mode_named(evaluation.execution_mode).obtain(evaluation, unanswered)
    for count, case in enumerate(cases, 1):
        sample = case.sample
        if ended:
            sample.problem = _NOT_SCORED
        for check in checks:
            if check.id not in case.results and check.applies_to(sample):
                case.results[check.id] = check.apply(sample)
        if time.monotonic() > stop_at:
            return cases[:count]
    return cases
