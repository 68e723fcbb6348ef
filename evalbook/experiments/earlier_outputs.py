"""An earlier evaluation's outputs, as a batch for a new one."""

from collections.abc import Iterator

from sqlalchemy import and_, select
from sqlalchemy.orm import aliased

from evalbook.datasets.models import Example
from evalbook.evaluations.batches import OutputBatch, SubmittedOutput
from evalbook.evaluations.models import Case, Evaluation, Output
from evalbook.evaluations.read import ACCEPTED_OUTPUT, OUTPUT_VALUES
from evalbook.files.records import Records
from evalbook.platform.bulk import stream_rows
from evalbook.rules.refusal import invalid_field
from evalbook.suites.models import SuiteVersion


def batch_from_evaluation(earlier: Evaluation, version: SuiteVersion, repeats: int | None) -> OutputBatch:
    """An output is taken only where the example still has the id and the input that it answered."""
    if not earlier.is_finished:
        raise invalid_field("evaluation_id", f"Evaluation {earlier.id} has not ended yet.")
    notes = [f"Outputs were copied from evaluation {earlier.id}, for the examples whose input is unchanged."]
    records = Records((), lambda position: f"Example {position:,}", frozenset(), notes)
    batch = OutputBatch(records, _outputs(earlier, version, repeats or earlier.repeats), keyed=True)
    if not batch.outputs:
        raise invalid_field("evaluation_id", f"Evaluation {earlier.id} has no outputs to copy for these examples.")
    return batch


def _outputs(earlier: Evaluation, version: SuiteVersion, repeats: int) -> Iterator[SubmittedOutput]:
    then, now = aliased(Example), aliased(Example)
    unchanged = and_(
        now.version_id == version.dataset_version_id, now.key == Case.key, now.input_json == then.input_json
    )
    query = (
        select(Case.id, now.position, Case.key, Case.repeat, *OUTPUT_VALUES[:5])
        .join_from(Case, Output, ACCEPTED_OUTPUT)
        .join(then, and_(then.version_id == earlier.suite_version.dataset_version_id, then.position == Case.position))
        .join(now, unchanged)
        .where(Case.evaluation_id == earlier.id, Case.repeat <= repeats, Output.problem.is_(None))
        # A copy of a trace's body would escape the capture policy and its retention.
        .where(Output.trace_id.is_(None), Output.source_json.is_(None))
    )
    for rows in stream_rows(query, Case.id, page_rows=500):
        for row in rows:
            yield SubmittedOutput(row[1], row[2], row[3], (row[4] or "null", row[5], row[6], row[7], row[8]))
