"""A job's work on an evaluation: claim cases, obtain their outputs, score them and settle them."""

import time

from evalbook.evaluations.dispatch import end_if_overdue, enqueue_evaluation
from evalbook.evaluations.execution_modes import execution_mode_named
from evalbook.evaluations.execution_modes.base import ExecutionMode
from evalbook.evaluations.leases import claim_cases
from evalbook.evaluations.models import Evaluation
from evalbook.evaluations.read import LoadedCase, load_cases
from evalbook.evaluations.settle import delegate_cases, settle_cases, store_outputs
from evalbook.platform.bulk import CHUNK_CHARACTERS
from evalbook.platform.queue import has_worker_processes
from evalbook.scorers.base import Score
from evalbook.scorers.checks import Check, assurance_over

# After this long a job goes to the back of the queue, so that short work never waits behind long work.
TIME_SLICE_SECONDS = 1.0
_FIRST_CLAIM, _LARGEST_CLAIM = 100, 2_000
_NOT_SCORED = Score("missing", None, "The evaluation ended before this case was scored.")


def execute_cases(lease_id: int, evaluation: Evaluation) -> bool:
    """Work for one time slice. Returns whether due cases may be left."""
    claim_size, worked, has_invited = _FIRST_CLAIM, 0, not has_worker_processes()
    started = time.monotonic()
    stop_at = started + TIME_SLICE_SECONDS
    end_if_overdue(evaluation)
    while case_ids := claim_cases(lease_id, evaluation, claim_size):
        cases = load_cases(evaluation, case_ids)
        worked += _work_on(lease_id, evaluation, cases, stop_at)
        moment = time.monotonic()
        per_second = worked / (moment - started)
        if not has_invited and evaluation.total - evaluation.done > per_second * TIME_SLICE_SECONDS:
            # An idle worker takes this job and joins in.
            enqueue_evaluation(evaluation)
            has_invited = True
        if moment > stop_at:
            return True
        average_size = sum(case.size for case in cases) // len(cases) + 1
        # Little more than the slice has time for, or other workers would stand idle beside cases that are held.
        in_time = max(_FIRST_CLAIM, round(per_second * TIME_SLICE_SECONDS))
        claim_size = max(1, min(_LARGEST_CLAIM, in_time, CHUNK_CHARACTERS // average_size))
    return False


def _work_on(lease_id: int, evaluation: Evaluation, cases: list[LoadedCase], stop_at: float) -> int:
    """Returns how many the time slice reached, which is at least one. The others go back with the lease."""
    checks, ended = evaluation.suite_version.checks, evaluation.ending is not None
    mode = execution_mode_named(evaluation.execution_mode)
    if not ended:
        obtain_outputs(lease_id, evaluation, cases)
    finished: list[LoadedCase] = []
    delegated: list[LoadedCase] = []
    for case in cases:
        if ended:
            case.sample.problem = _NOT_SCORED
        (finished if score_here(case, checks, mode) else delegated).append(case)
        if time.monotonic() > stop_at:
            break
    delegate_cases(lease_id, evaluation, delegated)
    settle_cases(lease_id, evaluation.id, finished)
    return len(finished) + len(delegated)


def obtain_outputs(lease_id: int, evaluation: Evaluation, cases: list[LoadedCase]) -> None:
    lacking = [case for case in cases if case.output is None and case.kind != "subject"]
    if lacking and (obtained := execution_mode_named(evaluation.execution_mode).obtain(evaluation, lacking)):
        store_outputs(lease_id, evaluation.execution_mode, obtained)


def score_here(case: LoadedCase, checks: list[Check], mode: type[ExecutionMode]) -> bool:
    """Give the case every result that takes no model or runner. Returns whether it now has all."""
    sample, complete = case.sample, True
    for check in case.unanswered(checks):
        if check.runs_in == "worker":
            case.results[check.id] = check.apply(sample)
        elif score := mode.cannot_run(check, sample) or check.obstacle(sample):
            case.results[check.id] = check.result(score, assurance_over(sample.assurance))
        else:
            complete = False
    return complete
