"""Reading forms and query strings."""

from typing import Any

from flask import request
from marshmallow import EXCLUDE, Schema

from evalbook.files.table import Source
from evalbook.platform.serving import uploaded
from evalbook.rules.refusal import invalid_field
from evalbook.rules.validation import Name, StrictSchema, Whole, load


class _After(StrictSchema):
    after = Whole(0, load_default=None)


class FileOptions(StrictSchema):
    sheet = Name(load_default=None)
    encoding = Name(load_default=None)


def load_form(schema: type[Schema]) -> Any:
    """The posted form. A field left empty counts as not given."""
    return load(schema(unknown=EXCLUDE), {name: value for name, value in request.form.items() if value})


def load_query(schema: type[Schema]) -> Any:
    return load(schema(unknown=EXCLUDE), {name: value for name, value in request.args.items() if value})


def chosen_file() -> Source:
    if (source := uploaded("file", **load_form(FileOptions))) is None:
        raise invalid_field("file", "Choose a file.")
    return source


def page_after() -> int | None:
    after: int | None = load_query(_After)["after"]
    return after
