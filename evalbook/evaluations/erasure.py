"""Erasing expired traces' bodies, from their spans and from every case that copied them.

The copies of a trace that a stricter policy has changed go the same way. A case keeps its statuses, scores and digest,
so its report still verifies.
"""

import time
from collections.abc import Sequence

from sqlalchemy import ColumnElement, case, select, update

from evalbook.evaluations.models import OUTCOMES, UNFINISHED, Case, CaseResult, Evaluation, Output
from evalbook.platform.bulk import chunks, execute_many, fetch_rows
from evalbook.platform.compaction import note_erasure
from evalbook.platform.database import changed_rows, db, transaction
from evalbook.platform.hooks import call_hooks
from evalbook.rules.values import encode
from evalbook.traces import retention, tightening
from evalbook.traces.models import Trace, TraceStore
from evalbook.traces.release import ERASED, withheld

_TIME_SLICE_SECONDS = 1.0
_LOOK_AGAIN_NS = 2 * 10**9
_ERASE_OUTPUT = (
    f"UPDATE {Output.__tablename__} SET output_json = NULL, output_metadata_json = NULL,"
    " problem = ?, problem_reason_json = ?, source_json = ?, trace_id = ? WHERE case_id = ?"
)


def is_erasure_due() -> bool:
    projects = retention.project_with_expired_traces() or tightening.project_with_uncleaned_traces()
    return bool(projects or retention.traces_to_erase(1))


def erase_expired_bodies() -> None:
    """Work for one time slice. A trace stays due until nothing can hold its bodies, so a crash loses no work."""
    stop_at, done = time.monotonic() + _TIME_SLICE_SECONDS, []
    while time.monotonic() < stop_at:
        if project_id := retention.project_with_expired_traces():
            retention.mark_expired_traces(project_id)
        if not (due := retention.traces_to_erase()):
            if not (project_id := tightening.project_with_uncleaned_traces()):
                break
            tightening.clean_some_traces(project_id)
            continue
        project_id, trace_ids = due
        due_ns = time.time_ns() + _LOOK_AGAIN_NS
        retention.put_off_copies(project_id, trace_ids, due_ns)
        retention.erase_spans(project_id, trace_ids)
        # Asked first: a replay that lets go of a case after this has by then stored its copy.
        in_use = _being_replayed(project_id, trace_ids)
        in_use |= _erase_copies(project_id, Evaluation.project_id == project_id, Output.trace_id.in_(trace_ids))
        with transaction():
            call_hooks("bodies_erased", project_id, trace_ids)
        done.append((project_id, [trace_id for trace_id in trace_ids if trace_id not in in_use], due_ns))
    if done and note_erasure():
        for finished in done:
            retention.finish_copies(*finished)


def erase_before_report(evaluation_id: int, project_id: int) -> None:
    """A case that was erased while it was being scored must not reach a bundle with half of its bodies."""
    being_erased = select(Trace.trace_id).where(retention.traces_being_erased(project_id))
    if db.session.scalar(being_erased.limit(1)):
        _erase_copies(project_id, Evaluation.id == evaluation_id, Output.trace_id.in_(being_erased))


def _being_replayed(project_id: int, trace_ids: Sequence[str]) -> set[str]:
    running = select(Evaluation.id).where(Evaluation.project_id == project_id, Evaluation.status.in_(UNFINISHED))
    held = select(Case.key).where(Case.evaluation_id.in_(running), Case.kind == "trace", Case.state == "leased")
    return set(db.session.scalars(held.where(Case.key.in_(trace_ids))))


def _erase_copies(project_id: int, *conditions: ColumnElement[bool]) -> set[str]:
    """Returns the traces of cases that are unfinished. A job may yet write their reasons, so they are erased again."""
    copies = select(Case.id, Output.trace_id, Case.state).join_from(Output, Case).join(Evaluation).where(*conditions)
    erased = select(Trace.erased_ns).filter_by(project_id=project_id, trace_id=Output.trace_id).scalar_subquery()
    tightened_at = select(TraceStore.tightened_at).filter_by(project_id=project_id).scalar_subquery()
    # An evaluation that began under the stricter policy has read nothing but cleaned text.
    copies = copies.where(erased.is_not(None) | (Evaluation.created_at <= tightened_at))
    unfinished = set()
    for rows in chunks(fetch_rows(copies), lambda _: 8_000):
        unfinished |= {trace_id for _, trace_id, state in rows if state not in OUTCOMES}
        outputs = [
            (*withheld(trace_id, ERASED)[-3:], None if state in OUTCOMES else trace_id, case_id)
            for case_id, trace_id, state in rows
        ]
        case_ids = [row[0] for row in rows]
        reason = case((CaseResult.reason_json.is_not(None), encode(ERASED.reason)))
        with transaction():
            changed_rows(update(Case).where(Case.id.in_(case_ids)).values(salt=None))
            execute_many(_ERASE_OUTPUT, outputs)
            results = update(CaseResult).where(CaseResult.case_id.in_(case_ids))
            changed_rows(results.values(reason_json=reason, detail_json=None))
    return unfinished
