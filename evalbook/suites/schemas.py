from collections import Counter
from collections.abc import Callable

from marshmallow import ValidationError, fields, validate

from evalbook.rules.limits import MAX_CHECKS
from evalbook.rules.modes import MODES
from evalbook.rules.validation import Name, StrictSchema, Whole
from evalbook.rules.values import JsonObject
from evalbook.scorers.check_schema import CheckSchema
from evalbook.suites.models import DEFAULT_GATE_EXPIRY_DAYS


def each_its_own(key: str, items: str) -> Callable[[list[JsonObject]], None]:
    """A validator for a list of objects, no two of which may share the value of `key`."""

    def require(objects: list[JsonObject]) -> None:
        for value, uses in Counter(one[key] for one in objects).items():
            if uses > 1:
                raise ValidationError(f"Two {items} have the {key} “{value}”.")

    return require


class VersionReference(StrictSchema):
    id = Whole(required=True)
    version = Whole(load_default=None, metadata={"description": "Default: a suite's active, a dataset's latest."})


class SuiteSchema(StrictSchema):
    name = Name(required=True)
    modes = fields.List(
        fields.String(validate=validate.OneOf(MODES)),
        load_default=lambda: ["offline"],
        validate=validate.Length(min=1, error="List at least one mode."),
    )
    dataset = fields.Nested(VersionReference, load_default=None)
    checks = fields.List(
        fields.Nested(CheckSchema),
        required=True,
        validate=[
            validate.Length(1, MAX_CHECKS, error=f"A suite has 1 to {MAX_CHECKS} checks."),
            each_its_own("id", "checks"),
        ],
    )
    gate_expiry_days = fields.Float(
        load_default=DEFAULT_GATE_EXPIRY_DAYS, validate=validate.Range(0, 3_650, min_inclusive=False)
    )
