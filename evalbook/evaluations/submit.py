"""Storing submitted outputs. A batch counts in full or not at all, however many transactions it takes."""

import threading
import time
from array import array
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from functools import cache
from typing import Any

from flask import current_app
from flask.ctx import AppContext
from sqlalchemy import delete, select, update
from sqlalchemy.exc import SQLAlchemyError

from evalbook.accounts.access import Actor
from evalbook.evaluations.batches import OutputBatch, SubmittedOutput
from evalbook.evaluations.dispatch import enqueue_evaluation
from evalbook.evaluations.models import Case, Evaluation, Output, StagedBatch
from evalbook.evaluations.read import OUTPUT_VALUES
from evalbook.evaluations.trace_prices import project_prices
from evalbook.platform.bulk import (
    CHUNK_ROWS,
    delete_in_chunks,
    fetch_rows,
    free_spent_statements,
    insert_if_absent,
    insert_rows,
)
from evalbook.platform.database import changed_rows, db, lock, transaction
from evalbook.platform.settings import current_settings
from evalbook.rules.evidence import StoredOutput
from evalbook.rules.refusal import Refusal
from evalbook.rules.times import now
from evalbook.rules.values import decode, excerpt, json_equal
from evalbook.traces.policy import CapturePolicy, policy_of
from evalbook.traces.release import ERASED, trace_output, withheld
from evalbook.traces.retention import expired_among

_STAGED_LEASES = 2
_LONGEST_WAIT = timedelta(seconds=90)
# The expiry of a batch that is being removed, and so can never be renewed.
_DISCARDED = datetime(2000, 1, 1, tzinfo=UTC)
_COLUMNS = ("case_id", "batch_id", "execution_mode", "trace_id", *StoredOutput._fields)
# The fields of StoredOutput that follow a submitted output's own.
_AS_REPORTED = StoredOutput()[5:]


def submit_outputs(actor: Actor, evaluation: Evaluation, batch: OutputBatch, *, more: bool) -> None:
    """Without `more` this is the last batch, and cases that still have no output become missing."""
    actor.require("member", "submit outputs")
    if evaluation.execution_mode != "existing_outputs":
        message = f"Outputs can be submitted only in existing_outputs, not in {evaluation.execution_mode}."
        raise Refusal("EXECUTION_MODE_MISMATCH", message)
    with _staged(evaluation.id) as staged_id:
        case_ids = array("q")
        for chunk in batch.joined(evaluation.suite_version.dataset_version):
            case_ids.extend(_store(evaluation, batch, chunk, staged_id))
            free_spent_statements()
        with transaction():
            _hold(staged_id)
            lock(evaluation)
            if case_ids:
                _require_open(evaluation)
            changed_rows(delete(StagedBatch).filter_by(id=staged_id))
            evaluation.accepts_outputs = evaluation.accepts_outputs and more
            evaluation.notes = list(dict.fromkeys([*evaluation.notes, *batch.notes]))
    # Once no more can come every waiting case is due. Until then, these ones can be scored early.
    for first in range(0, len(case_ids) if more else 0, CHUNK_ROWS):
        arrived = Case.id.in_(case_ids[first : first + CHUNK_ROWS].tolist())
        with transaction():
            changed_rows(update(Case).where(arrived, Case.state == "waiting").values(state="queued"))
    if evaluation.status != "admitting":
        enqueue_evaluation(evaluation)


@contextmanager
def _staged(evaluation_id: int) -> Iterator[int]:
    """A batch that is held for as long as this process lives, and discarded if the block fails."""
    staged_id, left = _wait_for_turn(evaluation_id), threading.Event()
    try:
        threading.Thread(target=_keep, args=[current_app.app_context(), staged_id, left], daemon=True).start()
        yield staged_id
    except BaseException:
        discard_batch(staged_id, only_if_expired=False)
        raise
    finally:
        left.set()


def _keep(context: AppContext, staged_id: int, left: threading.Event) -> None:
    with context, suppress(Refusal):
        while not left.wait(current_settings().lease_seconds / 2):
            # The batch's own writes meet the same trouble, and report it.
            with suppress(SQLAlchemyError), transaction():
                _hold(staged_id)


def _expiry() -> datetime:
    return now() + timedelta(seconds=_STAGED_LEASES * current_settings().lease_seconds)


def _wait_for_turn(evaluation_id: int) -> int:
    """One batch at a time for an evaluation, so that each is checked against all before it."""
    staged = select(StagedBatch.id, StagedBatch.expires_at).filter_by(evaluation_id=evaluation_id)
    give_up_at = now() + _LONGEST_WAIT
    while now() < give_up_at:
        if not (earlier := db.session.execute(staged).first()):
            with transaction():
                if insert_if_absent(StagedBatch, evaluation_id=evaluation_id, expires_at=_expiry()):
                    return db.session.scalars(staged.with_only_columns(StagedBatch.id)).one()
        elif earlier.expires_at < now():
            discard_batch(earlier.id)
        time.sleep(0.02)
    raise Refusal("BUSY", "Another batch for this evaluation is still being stored. Send this again.", status=409)


def _hold(staged_id: int) -> None:
    alive = update(StagedBatch).filter_by(id=staged_id).where(StagedBatch.expires_at > _DISCARDED)
    if not changed_rows(alive.values(expires_at=_expiry())):
        raise Refusal("BATCH_ABANDONED", "Storing this batch stalled and was given up. Send it again.", status=409)


def _require_open(evaluation: Evaluation) -> None:
    if not evaluation.accepts_outputs or evaluation.deadline <= now():
        message = "This evaluation takes no more outputs: it has had its last batch, or has ended."
        raise Refusal("OUTPUTS_CLOSED", message, status=409)


def _store(evaluation: Evaluation, batch: OutputBatch, chunk: list[SubmittedOutput], staged_id: int) -> list[int]:
    """Returns the ids of the cases that got an output."""
    project_id = evaluation.project_id
    while True:
        policy = policy_of(project_id)
        rows = _new_rows(evaluation, batch, chunk, staged_id, policy)
        with transaction():
            _hold(staged_id)
            rows = _unless_expired(project_id, rows)
            # A stricter policy may have cleaned a trace and its copies since it was read, and would not come back.
            if policy_of(project_id).revision == policy.revision:
                insert_rows(Output, _COLUMNS, rows)
                return [row[0] for row in rows]


def _new_rows(
    evaluation: Evaluation, batch: OutputBatch, chunk: list[SubmittedOutput], staged_id: int, policy: CapturePolicy
) -> list[tuple[Any, ...]]:
    found = fetch_rows(
        select(Case.key, Case.repeat, Case.id, Output.source_json, *OUTPUT_VALUES[:5], Output.problem_reason_json)
        .outerjoin(Output)
        .where(Case.evaluation_id == evaluation.id, Case.kind == "example")
        .where(Case.key.in_({row.key or "" for row in chunk}), Case.repeat.in_({row.repeat for row in chunk}))
    )
    cases = {(row[0], row[1]): (row[2], row[3] and decode(row[3]).get("trace_id"), row[4:]) for row in found}
    rows, from_trace = [], _trace_reader(evaluation.project_id, policy)
    for row in chunk:
        assert row.values
        if (row.key, row.repeat) not in cases:
            raise batch.records.refusal(row.number, _why_unknown(evaluation, row), "UNKNOWN_CASE")
        case_id, earlier_trace_id, earlier = cases[row.key, row.repeat]
        given = (None, *row.values[1:], row.error_json) if row.error_json else (*row.values, None)
        if earlier[0] is None and earlier[-1] is None and earlier_trace_id is None:
            cases[row.key, row.repeat] = (case_id, row.trace_id, given)
            output = from_trace(row) if row.trace_id else row.values + _AS_REPORTED
            if row.error_json:
                output = StoredOutput(None, *row.values[1:], problem="error", problem_reason_json=row.error_json)
            rows.append((case_id, staged_id, "existing_outputs", row.trace_id, *output))
        # A trace may have grown or been erased since, and naming it again is still the same output.
        elif earlier_trace_id != row.trace_id or not (row.trace_id or all(map(_is_same, earlier, given, strict=True))):
            problem = f"example {excerpt(row.key)} already has a different output for repeat {row.repeat}"
            raise batch.records.refusal(row.number, problem, "OUTPUT_CONFLICT", 409)
    if rows:
        _require_open(evaluation)
    return rows


def _trace_reader(project_id: int, policy: CapturePolicy) -> Callable[[SubmittedOutput], StoredOutput]:
    prices = cache(project_prices)

    def from_trace(row: SubmittedOutput) -> StoredOutput:
        assert row.trace_id
        assert row.values
        output = trace_output(project_id, row.trace_id, policy, with_input=False, prices=prices(project_id))
        given = zip(StoredOutput._fields[1:], row.values[1:], strict=False)
        replaced: dict[str, Any] = {name: value for name, value in given if value is not None}
        return output._replace(**replaced)

    return from_trace


def _unless_expired(project_id: int, rows: list[tuple[Any, ...]]) -> list[tuple[Any, ...]]:
    """Retention may have passed over a trace since it was read, and would not come back for this copy."""
    trace_ids = [row[3] for row in rows if row[3]]
    expired = expired_among(project_id, trace_ids) if trace_ids else None
    return [(*row[:4], *withheld(row[3], ERASED)) if row[3] in expired else row for row in rows] if expired else rows


def _is_same(earlier: str | float | None, later: str | float | None) -> bool:
    if isinstance(earlier, str) and isinstance(later, str):
        return earlier == later or json_equal(decode(earlier), decode(later))
    return earlier == later


def _why_unknown(evaluation: Evaluation, row: SubmittedOutput) -> str:
    if row.key is None:
        return "this row has no id"
    if row.repeat > evaluation.repeats:
        return f"this is repeat {row.repeat}, but the evaluation has repeats: {evaluation.repeats}"
    return f"the suite's checks have no example with the id {excerpt(row.key)}"


def discard_batch(staged_id: int, *, only_if_expired: bool = True) -> None:
    doomed = update(StagedBatch).filter_by(id=staged_id).values(expires_at=_DISCARDED)
    with transaction():
        if only_if_expired:
            doomed = doomed.where(StagedBatch.expires_at < now())
        evaluation_id = db.session.scalar(doomed.returning(StagedBatch.evaluation_id))
    if evaluation_id:
        cases = select(Case.id).filter_by(evaluation_id=evaluation_id)
        delete_in_chunks(Output, Output.case_id.in_(cases), Output.batch_id == staged_id)
        with transaction():
            changed_rows(delete(StagedBatch).filter_by(id=staged_id))
