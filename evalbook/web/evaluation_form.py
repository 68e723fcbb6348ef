"""Reading the forms that start an evaluation and that bring a file of outputs."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from itertools import islice

from flask import request
from marshmallow import fields, validate

from evalbook.evaluations.admission import Admission
from evalbook.evaluations.batches import OutputBatch, batch_from_table
from evalbook.evaluations.schemas import AdmissionSchema
from evalbook.files.names import suggested_fields
from evalbook.files.read import read_table
from evalbook.files.table import Table
from evalbook.platform.serving import uploaded
from evalbook.rules.refusal import Refusal, invalid_field
from evalbook.rules.times import now
from evalbook.rules.values import Json, JsonObject
from evalbook.suites.models import SuiteVersion
from evalbook.web.forms import load_form

_PREVIEW_ROWS, _PREVIEW_COLUMNS, _PREVIEW_DEPTH = 20, 200, 4
_CHOSEN_FIELDS = ("output", "id", "repeat")
_UPLOAD_FIELDS = ("file", "sheet", "encoding", *(f"fields.{name}" for name in _CHOSEN_FIELDS))


class StartForm(AdmissionSchema):
    source = fields.String(validate=validate.OneOf(["dataset", "file", "later"]), load_default=None)
    deadline_hours = fields.Float(validate=validate.Range(0, 24 * 365, min_inclusive=False), load_default=None)

    class Meta:
        exclude = ("subject", "deadline", "execution_mode")


@dataclass(frozen=True)
class Preview:
    table: Table
    # The first values of each column or dotted path.
    columns: dict[str, list[Json]]

    def guess(self, field: str) -> str:
        """As the dataset's preview guesses, so that the two files agree on their id."""
        return suggested_fields(self.columns)[field] or ""


def read_admission(version: SuiteVersion) -> Admission:
    form = load_form(StartForm)
    source, hours, dataset = form.pop("source"), form.pop("deadline_hours"), version.dataset_version
    if source == "dataset" and form["mode"] == "release_gate":
        raise invalid_field("source", "A release gate never scores the dataset's own outputs. Bring the subject's.")
    if source == "dataset" and not (dataset and dataset.output_count):
        raise invalid_field("source", "This dataset has no outputs of its own.")
    return Admission(
        version=version,
        subject=_read_subject(),
        deadline=now() + timedelta(hours=hours) if hours else None,
        outputs=read_batch() if source == "file" else None,
        more=source == "later",
        **form,
    )


def typed_subject() -> list[tuple[str, str]]:
    pairs = zip(request.form.getlist("subject_key"), request.form.getlist("subject_value"), strict=False)
    return [(key.strip(), value.strip()) for key, value in pairs if key.strip() or value.strip()]


def _read_subject() -> JsonObject:
    subject: JsonObject = {}
    for key, value in typed_subject():
        if not (key and value):
            raise invalid_field("subject", f"“{key or value}” needs both a name and a value.")
        if key in subject:
            raise invalid_field("subject", f"“{key}” is named twice.")
        subject[key] = value
    return subject


def read_batch() -> OutputBatch:
    """After a preview, an empty choice means "not in this file". Without one, it means the usual name."""
    chosen = {name: request.form.get(f"fields.{name}") or None for name in _CHOSEN_FIELDS}
    previewed = "previewed" in request.form
    return batch_from_table(_table(), {name: column for name, column in chosen.items() if column or previewed})


def refused_upload_fields(refusal: Refusal | None) -> list[str]:
    """The controls of the upload to outline. A fault inside the file, such as a bad row, is the file's."""
    if refusal is None:
        return []
    named, file = [name for name in _UPLOAD_FIELDS if name in refusal.fields], request.files.get("file")
    is_about_file = refusal.code in ("BAD_FILE", "OUTPUTS_DO_NOT_LINE_UP") or (
        file and file.filename and file.filename in refusal.message
    )
    return named or (["file"] if is_about_file else [])


def read_preview() -> Preview:
    table = _table()
    columns: dict[str, list[Json]] = {}
    for _, row in islice(table.rows, _PREVIEW_ROWS):
        for path, value in _paths(row, _PREVIEW_DEPTH):
            if path in columns or len(columns) < _PREVIEW_COLUMNS:
                columns.setdefault(path, []).append(value)
    for column in table.columns[:_PREVIEW_COLUMNS]:
        columns.setdefault(column, [])
    return Preview(table, columns)


def _paths(row: JsonObject, depth: int, prefix: str = "") -> Iterator[tuple[str, Json]]:
    for name, value in row.items():
        # A dotted path cannot go through a name that has a dot of its own.
        if not (prefix and "." in name):
            yield prefix + name, value
        if isinstance(value, dict) and depth > 1 and "." not in name:
            yield from _paths(value, depth - 1, f"{prefix}{name}.")


def _table() -> Table:
    form = request.form
    source = uploaded("file", sheet=form.get("sheet") or None, encoding=form.get("encoding") or None)
    if source is None:
        raise invalid_field("file", "Choose a file of outputs.")
    return read_table(source)
