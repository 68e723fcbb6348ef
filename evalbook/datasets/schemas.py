"""What pages and routes both take."""

from marshmallow import fields, validate

from evalbook.datasets.export import MEDIA_TYPES
from evalbook.rules.validation import Name, StrictSchema, Whole

ALIGNED_PARTS = ("id", "input", "expected", "output")


class VersionQuery(StrictSchema):
    version = Whole(maximum=2**31 - 1, load_default=None, metadata={"description": "By default, the latest."})


class SearchQuery(VersionQuery):
    search = Name(load_default=None, metadata={"description": "Text in the id, input, expected value or metadata."})


class ExportQuery(VersionQuery):
    format = fields.String(load_default="jsonl", validate=validate.OneOf(list(MEDIA_TYPES)))
