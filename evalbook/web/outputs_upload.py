"""A file of outputs in a form. Where a form has several, the names of each one's controls start with a prefix."""

from dataclasses import dataclass
from itertools import islice

from flask import request

from evalbook.evaluations.batches import OutputBatch, batch_from_table
from evalbook.files.fields import values_by_path
from evalbook.files.names import suggested_fields
from evalbook.files.read import read_table
from evalbook.files.table import Table
from evalbook.platform.serving import uploaded
from evalbook.rules.refusal import Refusal, invalid_field
from evalbook.rules.values import Json

_PREVIEW_ROWS, _PREVIEW_COLUMNS = 20, 200
_CHOSEN_FIELDS = ("output", "id", "repeat")
_CONTROLS = ("file", "sheet", "encoding", *(f"fields.{name}" for name in _CHOSEN_FIELDS))


@dataclass(frozen=True)
class Preview:
    table: Table
    # The first values of each column or dotted path.
    columns: dict[str, list[Json]]

    def guess(self, field: str) -> str:
        """As the dataset's preview guesses, so that the two files agree on their id."""
        only = next(iter(self.columns)) if field == "output" and len(self.columns) == 1 else ""
        return suggested_fields(self.columns)[field] or only


def read_preview(prefix: str = "") -> Preview:
    table = _table(prefix)
    columns: dict[str, list[Json]] = {}
    for _, row in islice(table.rows, _PREVIEW_ROWS):
        for path, value in values_by_path(row).items():
            if path in columns or len(columns) < _PREVIEW_COLUMNS:
                columns.setdefault(path, []).append(value)
    for column in table.columns[:_PREVIEW_COLUMNS]:
        columns.setdefault(column, [])
    return Preview(table, columns)


def read_batch(prefix: str = "") -> OutputBatch:
    """After a preview, an empty choice means "not in this file". Without one, it means the usual name."""
    chosen = {name: request.form.get(f"{prefix}fields.{name}") or None for name in _CHOSEN_FIELDS}
    previewed = f"{prefix}previewed" in request.form
    return batch_from_table(_table(prefix), {name: column for name, column in chosen.items() if column or previewed})


def refused_upload_fields(refusal: Refusal | None) -> list[str]:
    """The controls to outline. A fault inside the file, such as a bad row, is the file's."""
    if refusal is None:
        return []
    named, file = [name for name in _CONTROLS if name in refusal.fields], request.files.get("file")
    is_about_file = refusal.code in ("BAD_FILE", "OUTPUTS_DO_NOT_LINE_UP") or (
        file and file.filename and file.filename in refusal.message
    )
    return named or (["file"] if is_about_file else [])


def _table(prefix: str) -> Table:
    options = {name: request.form.get(prefix + name) or None for name in ("sheet", "encoding")}
    if not (source := uploaded(f"{prefix}file", **options)):
        raise invalid_field("file", "Choose a file of outputs.")
    return read_table(source)
