"""Telling whose format a file has, and converting it."""

from pathlib import Path

from evalbook.files.fields import FieldMap
from evalbook.files.names import fold
from evalbook.files.read import every_column, read_table
from evalbook.files.table import Source
from evalbook.rules.refusal import invalid_field
from evalbook.suites.importing.conversion import Conversion
from evalbook.suites.importing.promptfoo import convert_tests
from evalbook.suites.importing.promptfoo_files import holds_tests, is_document
from evalbook.suites.importing.tables import convert_table

PROMPTFOO = "promptfoo"


def tool_of(source: Source) -> str | None:
    if is_document(source):
        return PROMPTFOO
    table = read_table(source)
    if holds_tests(table):
        return PROMPTFOO
    columns = set(map(fold, table.columns))
    if {"input", "ideal"} <= columns:
        return "openai/evals"
    return "Inspect" if {"input", "target"} <= columns else None


def convert(
    source: Source, *, fields: FieldMap | None = None, judge_model: str | None = None, folder: Path | None = None
) -> Conversion:
    """`folder` is where the files that a promptfoo config names are. Without it, no other file is opened."""
    if tool_of(source) == PROMPTFOO:
        if fields:
            raise invalid_field("fields", "promptfoo's tests say themselves what each column is.")
        return convert_tests(source, judge_model, folder)
    if judge_model:
        raise invalid_field("judge_model", f"This is for promptfoo's rubrics, and {source.name} has none.")
    return convert_table(source, fields or {}, every_column(source))
