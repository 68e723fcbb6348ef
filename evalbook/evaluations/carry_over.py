"""Copying what an evaluation finished into the rows of its retry, which is still being admitted."""

from typing import Any

from sqlalchemy import Select, and_, func, insert, select, update
from sqlalchemy.orm import aliased

from evalbook.evaluations.models import Case, CaseResult, Evaluation, Output
from evalbook.evaluations.read import ACCEPTED_OUTPUT, OUTPUT_VALUES
from evalbook.platform.bulk import stream_rows
from evalbook.platform.columns import Model
from evalbook.platform.database import changed_rows, db, transaction
from evalbook.rules.values import encode

_CASES_PER_WRITE = 500


def has_traced_outputs(evaluation: Evaluation) -> bool:
    traced = select(Case.id).join(Output).where(Output.source_json.contains('"trace_id"'))
    return db.session.scalar(traced.where(Case.evaluation_id == evaluation.id).limit(1)) is not None


def carry_over(original: Evaluation, retry: Evaluation) -> None:
    """Outputs, and what judges and commands decided. Other checks give the same result when they score again."""
    twin, original_id, retry_id = aliased(Case), original.id, retry.id
    same_case = and_(twin.evaluation_id == retry_id, twin.kind == Case.kind, twin.key == Case.key)
    pairs = select(twin.id).select_from(Case).join(twin, and_(same_case, twin.repeat == Case.repeat))
    # A copy of a copy still names the evaluation that obtained it.
    source = func.coalesce(Output.source_json, encode({"copied_from_evaluation": original_id}))
    copied = [Output.execution_mode, *(column for column in OUTPUT_VALUES if column is not Output.source_json)]
    outputs = pairs.add_columns(*copied, source).join(Output, ACCEPTED_OUTPUT).where(Output.problem.is_(None))
    output_columns = ["case_id", *(column.key for column in copied), "source_json"]
    costly = [check.id for check in original.suite_version.checks if check.runs_in != "worker"]
    results = (
        pairs.add_columns(*list(CaseResult.__table__.columns)[1:])
        .join(CaseResult, CaseResult.case_id == Case.id)
        .where(CaseResult.check_id.in_(costly), CaseResult.status.in_(("pass", "fail")))
    )
    result_columns = CaseResult.__table__.columns.keys()
    output_count = result_count = 0
    for rows in stream_rows(select(Case.id).filter_by(evaluation_id=original_id), Case.id, page_rows=_CASES_PER_WRITE):
        these = and_(Case.evaluation_id == original_id, Case.id.between(rows[0].id, rows[-1].id))
        with transaction():
            output_count += _copy(Output, output_columns, outputs.where(these))
            result_count += _copy(CaseResult, result_columns, results.where(these))
            twins = Case.id.in_(pairs.where(these).correlate(None))
            changed_rows(update(Case).where(twins, Case.state == "waiting").values(state="queued"))
    note = f"This retries the undecided cases of evaluation {original_id}. Outputs copied from it: {output_count:,}."
    with transaction():
        retry.accepts_outputs = False
        retry.notes = [f"{note} Results of judges and commands kept: {result_count:,}." if costly else note]


def _copy(model: type[Model], columns: list[str], rows: Select[*tuple[Any, ...]]) -> int:
    # Without the option, PostgreSQL's driver no longer knows the count when it is asked.
    return changed_rows(insert(model).from_select(columns, rows).execution_options(preserve_rowcount=True))
