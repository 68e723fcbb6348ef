"""The first rows of a file as they would be stored, with nothing saved."""

from itertools import islice

from evalbook.datasets.rows import example_rows
from evalbook.files.fields import values_by_path
from evalbook.files.records import Records
from evalbook.files.table import Table
from evalbook.rules.values import JsonObject, decode

SHOWN_ROWS = 8
_MOST_PATHS = 300


def mappable_columns(table: Table) -> list[str]:
    """The columns, and the dotted paths that the first row has. No row is used up."""
    paths = [path for _, row in table.peek(1) for path in values_by_path(row)][:_MOST_PATHS]
    return list(dict.fromkeys([*table.columns, *paths]))


def preview_records(records: Records) -> list[JsonObject]:
    return [
        {
            "id": row.key or str(position),
            "input": decode(row.input_json),
            "expected": decode(row.expected_json),
            "outputs": [{"repeat": row.repeat, "output": decode(row.output_json)}] if row.output_json else [],
            "checks": decode(row.checks_json),
            "metadata": decode(row.metadata_json),
        }
        for position, (row, _) in enumerate(islice(example_rows(records), SHOWN_ROWS), 1)
    ]
