"""The first rows of a file as they would be stored, with nothing saved."""

from itertools import chain, islice

from evalbook.datasets.rows import example_row
from evalbook.files.fields import paths_in
from evalbook.files.records import Records
from evalbook.files.table import Table
from evalbook.rules.values import JsonObject, decode

SHOWN_ROWS = 8
_MOST_PATHS = 300


def mappable_columns(table: Table) -> list[str]:
    """The columns, and the dotted paths that the first row has. No row is used up."""
    first = list(islice(table.rows, 1))
    table.rows = chain(first, table.rows)
    paths = paths_in(first[0][1])[:_MOST_PATHS] if first else []
    return list(dict.fromkeys([*table.columns, *paths]))


def preview_records(records: Records) -> list[JsonObject]:
    examples = []
    for position, (number, record) in enumerate(islice(records.rows, SHOWN_ROWS), 1):
        try:
            row = example_row(number, record)
        except ValueError as error:
            raise records.refusal(number, str(error)) from None
        examples.append(
            {
                "id": row.key or str(position),
                "input": decode(row.input_json),
                "expected": decode(row.expected_json),
                "outputs": [{"repeat": row.repeat, "output": decode(row.output_json)}] if row.output_json else [],
                "checks": decode(row.checks_json),
                "metadata": decode(row.metadata_json),
            }
        )
    return examples
