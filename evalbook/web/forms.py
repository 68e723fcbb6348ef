"""Reading forms and query strings."""

from typing import Any

from flask import request
from marshmallow import EXCLUDE, Schema

from evalbook.rules.validation import StrictSchema, Whole, load


class _After(StrictSchema):
    after = Whole(0, load_default=None)


def load_form(schema: type[Schema]) -> Any:
    """The posted form. A field left empty counts as not given."""
    return load(schema(unknown=EXCLUDE), {name: value for name, value in request.form.items() if value})


def load_query(schema: type[Schema]) -> Any:
    return load(schema(unknown=EXCLUDE), {name: value for name, value in request.args.items() if value})


def page_after() -> int | None:
    after: int | None = load_query(_After)["after"]
    return after
