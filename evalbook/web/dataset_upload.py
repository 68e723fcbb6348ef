"""Uploading a dataset. The file stays in the browser, which sends it for a preview and once more to save."""

import hashlib
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import PurePath

from flask import flash, render_template, request
from flask.typing import ResponseReturnValue

from evalbook.datasets.models import Dataset
from evalbook.datasets.preview import SHOWN_ROWS, mappable_columns, preview_records
from evalbook.datasets.publish import example_records, publish_dataset
from evalbook.datasets.read import page_datasets
from evalbook.datasets.schemas import ALIGNED_PARTS
from evalbook.files.fields import EXAMPLE_FIELDS
from evalbook.files.read import is_workbook, read_table
from evalbook.files.records import Records
from evalbook.files.table import Source, Table
from evalbook.files.text import read_aligned
from evalbook.platform.serving import uploaded
from evalbook.rules.limits import MAX_NAME_CHARACTERS
from evalbook.rules.refusal import Refusal, invalid_field
from evalbook.rules.validation import Name, StrictSchema, Whole
from evalbook.rules.values import JsonObject, encode, visible
from evalbook.suites.importing.conversion import Conversion
from evalbook.suites.importing.convert import PROMPTFOO, convert, tool_of
from evalbook.suites.importing.publish import publish_conversion
from evalbook.suites.importing.tables import convert_table, likely_fields
from evalbook.web.dataset_excerpt import pack_excerpt, unpack_excerpt
from evalbook.web.forms import load_form, load_query
from evalbook.web.shell import current_actor, is_htmx, see_other
lazy from evalbook.files.workbook import sheet_names

# The flash travels in a cookie.
_MOST_FLASH_CHARACTERS = 1_000


class _Query(StrictSchema):
    dataset_id = Whole(load_default=None)


class _Form(StrictSchema):
    name = Name(load_default=None)
    sheet = Name(load_default=None)
    encoding = Name(load_default=None)
    judge_model = Name(load_default=None)


@dataclass
class Preview:
    """As much as could be read. The form names columns by their place in `columns`."""

    file_name: str = ""
    name: str = ""
    name_is_taken: bool = False
    sheets: list[str] = field(default_factory=list)
    sheet: str | None = None
    columns: list[str] = field(default_factory=list)
    fields: dict[str, str | list[str] | None] = field(default_factory=dict)
    examples: list[JsonObject] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    # The tool whose format the file has, and for promptfoo's tests all that they become.
    tool: str | None = None
    conversion: Conversion | None = None
    excerpt: str = ""

    @property
    def columns_digest(self) -> str:
        """Tells whether the form's choices were made for these columns or for another file's."""
        return hashlib.sha256(encode(self.columns).encode()).hexdigest()


def upload_dataset() -> ResponseReturnValue:
    current_actor().require("member", "upload a dataset")
    dataset_id = load_query(_Query)["dataset_id"]
    dataset = current_actor().get(Dataset, dataset_id) if dataset_id else None
    preview, refusal = Preview(), None
    if request.method == "POST":
        try:
            table = _read(preview, dataset)
            if "preview" not in request.form and _is_confirmed(preview):
                return _save(preview, table, dataset)
            if isinstance(table, Table):
                table.rows = islice(table.rows, SHOWN_ROWS)
            preview.examples = preview_records(_records(preview, table))
        except Refusal as refused:
            refusal = refused
    template = "datasets/_preview.html" if is_htmx() else "datasets/new.html"
    page = render_template(template, dataset=dataset, preview=preview, refusal=refusal, aligned=_is_aligned())
    return page, refusal.status if refusal else 200


def _is_aligned() -> bool:
    return request.args.get("files") == "aligned"


def _read(preview: Preview, dataset: Dataset | None) -> Table | Conversion:
    form = load_form(_Form)
    is_remapped = "preview" in request.form and "excerpt" in request.form and not request.files
    table = _read_excerpt(preview) if is_remapped else _read_upload(preview, form)
    stem = visible(PurePath(preview.file_name).stem)[:MAX_NAME_CHARACTERS]
    preview.name = dataset.name if dataset else form["name"] or " ".join(stem.split()) or "Dataset"
    preview.name_is_taken = not dataset and bool(page_datasets(current_actor(), name=preview.name).items)
    preview.notes = table.notes
    return table


def _read_upload(preview: Preview, form: JsonObject) -> Table | Conversion:
    parts = ALIGNED_PARTS if _is_aligned() else ("file",)
    sheet = form["sheet"] if _is_same_file() else None
    sources = {part: source for part in parts if (source := uploaded(part, sheet=sheet, encoding=form["encoding"]))}
    if not sources:
        raise invalid_field("input" if _is_aligned() else "file", "Choose a file.")
    first = sources.get("input") or next(iter(sources.values()))
    preview.file_name = first.name
    return read_aligned(sources) if _is_aligned() else _read_file(preview, first, form["judge_model"])


def _read_excerpt(preview: Preview) -> Table:
    preview.excerpt = request.form["excerpt"]
    table, about = unpack_excerpt(preview.excerpt)
    preview.file_name, preview.tool, preview.columns = about["file_name"], about["tool"], about["columns"]
    preview.sheets, preview.sheet = table.sheets, table.sheet
    preview.fields = _chosen_fields(preview)
    return table


def _is_same_file() -> bool:
    file = request.files.get("file")
    return file is not None and file.filename == request.form.get("sheet_of")


def _read_file(preview: Preview, source: Source, judge_model: str | None) -> Table | Conversion:
    try:
        preview.tool = tool_of(source)
        if preview.tool == PROMPTFOO:
            # Judges are checks of the suite. With no suite, the rubrics must stay with their examples.
            preview.conversion = convert(source, judge_model=judge_model if request.form.get("with_suite") else None)
            return preview.conversion
        table = read_table(source)
    except Refusal:
        if is_workbook(source):
            # Another sheet may be the one that was meant.
            with suppress(Refusal):
                preview.sheets, preview.sheet = sheet_names(source), source.sheet
        raise
    preview.sheets, preview.sheet = table.sheets, table.sheet
    preview.columns = mappable_columns(table)
    preview.fields = _chosen_fields(preview) if _has_choices(preview) else likely_fields(table.columns)
    if is_htmx() and "preview" in request.form:
        about = {"file_name": preview.file_name, "tool": preview.tool, "columns": preview.columns}
        preview.excerpt = pack_excerpt(table, about)
    return table


def _has_choices(preview: Preview) -> bool:
    return request.form.get("columns_digest") == preview.columns_digest


def _chosen_fields(preview: Preview) -> dict[str, str | list[str] | None]:
    columns = {str(index): column for index, column in enumerate(preview.columns)}
    fields: dict[str, str | list[str] | None] = {
        name: columns.get(request.form.get(f"fields.{name}", "")) for name in EXAMPLE_FIELDS
    }
    if parts := [columns[index] for index in request.form.getlist("input_parts") if index in columns]:
        fields["input"] = parts
    return fields


def _is_confirmed(preview: Preview) -> bool:
    """A guess at a column is shown before it is saved."""
    if preview.conversion:
        return request.form.get("converted") == preview.file_name
    is_named = all(column is None or str(column).casefold() == name for name, column in preview.fields.items())
    return is_named or _has_choices(preview)


def _records(preview: Preview, table: Table | Conversion) -> Records:
    return table.records() if isinstance(table, Conversion) else example_records(table, preview.fields)


def _save_with_suite(preview: Preview) -> ResponseReturnValue:
    source = uploaded("file", sheet=preview.sheet, encoding=load_form(_Form)["encoding"])
    assert source
    conversion = preview.conversion or convert_table(source, preview.fields)
    version = publish_conversion(current_actor(), preview.name, conversion)
    flash(visible(" ".join(["Saved the dataset and this suite.", *conversion.notes]))[:_MOST_FLASH_CHARACTERS])
    return see_other("suites.show", suite_id=version.suite_id)


def _save(preview: Preview, table: Table | Conversion, dataset: Dataset | None) -> ResponseReturnValue:
    if preview.tool and not dataset and request.form.get("with_suite"):
        return _save_with_suite(preview)
    records = _records(preview, table)
    origin = table.name if isinstance(table, Table) else preview.file_name
    version = publish_dataset(current_actor(), preview.name, records, note=f"From {visible(origin)[:200]}")
    if version.number == version.dataset.latest_number:
        saved = f"Saved as version {version.number}."
    else:
        saved = f"Version {version.number} already holds these examples, so no version was added."
    flash(visible(" ".join([saved, *records.notes]))[:_MOST_FLASH_CHARACTERS])
    return see_other(".show", dataset_id=version.dataset_id, version=version.number)
