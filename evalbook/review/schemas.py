from marshmallow import fields, validate

from evalbook.rules.validation import Name, StrictSchema, Whole
from evalbook.suites.schemas import VersionReference
from evalbook.targets.schemas import budget_field
from evalbook.traces.listing import TraceFilterSchema

LABELS = ("pass", "fail")
MAX_NOTE_CHARACTERS = 2_000


class RuleFilterSchema(TraceFilterSchema):
    class Meta:
        exclude = ("since", "until")


class RuleChangesSchema(StrictSchema):
    """A field that is left out stays as it is."""

    name = Name()
    paused = fields.Boolean()
    daily_budget_usd = budget_field(
        allow_none=True,
        metadata={"description": "The most that judges may cost in a day (UTC). A suite with a judge needs it."},
    )
    webhook_url = Name(max_length=2_000, allow_none=True, metadata={"description": "Told when a rate drops clearly."})


class RuleSchema(RuleChangesSchema):
    name = Name(required=True)
    suite = fields.Nested(VersionReference, required=True)
    filter = fields.Nested(RuleFilterSchema, load_default=dict)
    sample_rate = fields.Float(load_default=1.0, validate=validate.Range(0, 1, min_inclusive=False))


class PastRunSchema(StrictSchema):
    days = Whole(1, 36_500, load_default=None, metadata={"description": "How far back to go. Default: all the way."})


class ScopeSchema(StrictSchema):
    """With neither id, labels are about traces as a whole."""

    evaluation_id = Whole(load_default=None)
    rule_id = Whole(load_default=None, metadata={"description": "An online rule."})
    check = Name(load_default=None, metadata={"description": "Default: the only judge, or the only check."})
