"""A report's cases as CSV or JSON Lines, in the dataset's order, as a stream."""

from collections.abc import Iterable, Iterator
from itertools import islice

from sqlalchemy import select

from evalbook.evaluations.models import Case, Evaluation
from evalbook.evaluations.read import describe_case, load_cases
from evalbook.files.write import csv_lines, jsonl_lines
from evalbook.platform.bulk import stream_rows
from evalbook.platform.database import db
from evalbook.reports.models import Report
from evalbook.rules.values import JsonObject

MEDIA_TYPES = {"csv": "text/csv", "jsonl": "application/x-ndjson"}
_CASE_COLUMNS = ("example_id", "repeat", "state", "input", "expected", "output")
_OUTPUT_COLUMNS = ("output_metadata", "latency_ms", "usage", "cost_usd")
_RESULT_COLUMNS = ("status", "score", "reason")


def export_cases(report: Report, file_format: str) -> tuple[Iterable[str], str, str]:
    """The file's content, name and media type."""
    evaluation = report.evaluation
    cases = _described_cases(evaluation.id)
    lines = jsonl_lines(cases) if file_format == "jsonl" else csv_lines(_columns(evaluation), map(_flat, cases))
    # A write for each line would cost as much as making it.
    blocks = iter(lambda: "".join(islice(lines, 200)), "")
    return blocks, f"evaluation-{evaluation.id}-cases.{file_format}", MEDIA_TYPES[file_format]


def _described_cases(evaluation_id: int) -> Iterator[JsonObject]:
    # A download outlives the session that its request's objects came from.
    evaluation = db.session.get_one(Evaluation, evaluation_id)
    for rows in stream_rows(select(Case.id).filter_by(evaluation_id=evaluation.id), Case.id, page_rows=500):
        for case in load_cases(evaluation, [row[0] for row in rows]):
            yield describe_case(evaluation, case)


def _columns(evaluation: Evaluation) -> list[str]:
    version = evaluation.suite_version
    fields = version.dataset_version.metadata_fields if version.dataset_version else ()
    return [
        *_CASE_COLUMNS,
        *(f"checks.{check.id}.{name}" for check in version.checks for name in _RESULT_COLUMNS),
        *(f"metadata.{name}" for name in fields),
        *_OUTPUT_COLUMNS,
    ]


def _flat(case: JsonObject) -> JsonObject:
    return (
        {name: case[name] for name in (*_CASE_COLUMNS, *_OUTPUT_COLUMNS)}
        | {f"checks.{result['check']}.{name}": result[name] for result in case["results"] for name in _RESULT_COLUMNS}
        | {f"metadata.{name}": value for name, value in case["metadata"].items()}
    )
