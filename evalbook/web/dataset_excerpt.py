"""A file's first rows, which travel in the upload form so that choosing a column need not send the file again."""

import json

from flask import current_app
from itsdangerous import BadData, URLSafeSerializer

from evalbook.datasets.preview import SHOWN_ROWS
from evalbook.files.table import Table
from evalbook.rules.refusal import invalid_field
from evalbook.rules.values import JsonObject

# Well within what a form's field may hold.
_MOST_CHARACTERS = 200_000


def pack_excerpt(table: Table, about: JsonObject) -> str:
    """Empty where the rows are too long to travel. No row is used up."""
    packed = _serializer().dumps([vars(table) | {"rows": table.peek(SHOWN_ROWS)}, about])
    return packed if len(packed) <= _MOST_CHARACTERS else ""


def unpack_excerpt(packed: str) -> tuple[Table, JsonObject]:
    try:
        table, about = _serializer().loads(packed)
    except BadData:
        raise invalid_field("file", "Choose the file again.") from None
    return Table(**table | {"rows": iter(table["rows"])}), about


def _serializer() -> URLSafeSerializer:
    # The default would not escape lone surrogates.
    return URLSafeSerializer(current_app.config["SECRET_KEY"], salt="excerpt", serializer=json)
