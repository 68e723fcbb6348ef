from datetime import UTC, datetime
from typing import Any

from marshmallow import ValidationError, fields, validate

from evalbook.rules.limits import MAX_REPEATS
from evalbook.rules.modes import EXECUTION_MODES, MODES
from evalbook.rules.validation import Name, StrictSchema, Whole, within_limits

LABEL_PREFIX = "label:"


class Moment(fields.AwareDateTime):
    """An RFC 3339 time with its offset, as UTC."""

    def _deserialize(self, *arguments: Any, **options: Any) -> datetime:
        try:
            return super()._deserialize(*arguments, **options).astimezone(UTC)
        except OverflowError:
            raise ValidationError("This time is out of range.") from None


class BaselineReference(fields.Field[int | str]):
    """An evaluation's id, or `label:NAME`."""

    def _deserialize(self, value: Any, *_: Any, **__: Any) -> int | str:
        if isinstance(value, str) and value.startswith(LABEL_PREFIX):
            return LABEL_PREFIX + Name().deserialize(value.removeprefix(LABEL_PREFIX))
        try:
            return int(Whole().deserialize(value))
        except ValidationError:
            raise ValidationError("Must be an evaluation's id, or label:NAME.") from None


class AdmissionSchema(StrictSchema):
    """The fields of Admission that every door takes as they are."""

    mode = fields.String(validate=validate.OneOf(MODES), load_default="offline")
    execution_mode = fields.String(validate=validate.OneOf(EXECUTION_MODES), load_default=None)
    subject = fields.Dict(load_default=dict, validate=within_limits)
    repeats = Whole(1, MAX_REPEATS, load_default=None)
    deadline = Moment(load_default=None)
    label = Name(load_default=None)
