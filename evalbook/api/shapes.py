"""Fields and schemas that several routes use."""

from typing import Any

from marshmallow import Schema, ValidationError, fields

from evalbook.api.routing import PageQuery
from evalbook.rules.times import rfc3339
from evalbook.rules.validation import Name, StrictSchema


class Time(fields.DateTime):
    def _serialize(self, value: Any, *_: Any, **__: Any) -> str | None:
        return rfc3339(value)


class Rows(fields.List[Any]):
    """A long list. `item` documents it; Records checks its rows, many times faster."""

    def __init__(self, item: type[Schema], **options: Any) -> None:
        super().__init__(fields.Nested(item), **options)

    def _deserialize(self, value: Any, *_: Any, **__: Any) -> list[Any]:
        if not isinstance(value, list):
            raise ValidationError("Must be a list.")
        return value


def any_json(**options: Any) -> fields.Raw:
    return fields.Raw(allow_none=True, **options)


class UploadOptions(StrictSchema):
    sheet = Name(load_default=None, metadata={"description": "For a workbook: the sheet to read."})
    encoding = Name(load_default=None, metadata={"description": "For a text file that is not UTF-8."})


class NamedPageQuery(PageQuery):
    name = Name(load_default=None, metadata={"description": "Only the one with this name."})
