"""A dataset version as a file that imports back as the same examples."""

from collections.abc import Iterator

from evalbook.datasets.models import DatasetVersion
from evalbook.datasets.read import as_records, stream_examples
from evalbook.files.write import JSON_CELLS, csv_lines, exact_row, jsonl_lines
from evalbook.platform.bulk import chunks

MEDIA_TYPES = {"jsonl": "application/jsonl", "csv": "text/csv"}


def export_dataset(version: DatasetVersion, file_format: str) -> tuple[Iterator[str], str, str]:
    """The file's content, name and media type."""
    records = (record for example in stream_examples(version.id) for record in as_records(example))
    if file_format == "csv":
        outputs = ["output", "repeat"] if version.output_count else []
        columns = ["id", "input", "expected", *outputs, "metadata", "checks"]
        rows = (exact_row({column: record.get(column) for column in columns}) for record in records)
        lines = csv_lines([*columns, JSON_CELLS], rows)
    else:
        lines = jsonl_lines(records)
    name = f"{version.dataset.name}-v{version.number}.{file_format}"
    return map("".join, chunks(lines, len)), name, MEDIA_TYPES[file_format]
