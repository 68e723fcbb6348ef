from typing import Any

from marshmallow import ValidationError, fields, validate, validates_schema

from evalbook.evaluations.schemas import Moment
from evalbook.impact.funnel import FIGURES
from evalbook.impact.meaning import KINDS, WITHDRAWAL
from evalbook.rules.validation import Name, StrictSchema, Whole
from evalbook.rules.values import JsonObject

MAX_OUTCOMES_AT_ONCE = 1_000
MAX_WINDOW_DAYS = 365
_MOST_NOTE_CHARACTERS = 2_000


class ForeignId(Name):
    """Another system's id. It is text, also where it is sent as a number."""

    def _deserialize(self, value: Any, *arguments: Any, **options: Any) -> str:
        return super()._deserialize(str(value) if type(value) is int else value, *arguments, **options)


class OutcomeSchema(StrictSchema):
    id = ForeignId(required=True, metadata={"description": "Yours. An id that was seen before is ignored."})
    kind = Name(required=True, metadata={"description": f"One of {', '.join(KINDS)}. Another counts for nothing."})
    card_id = ForeignId(load_default=None, metadata={"description": "As in the `resource_id` of its gates' subject."})
    factory_id = ForeignId(load_default=None, metadata={"description": "A group of cards, such as a team."})
    occurred_at = Moment(required=True)
    commit_sha = Name(load_default=None)
    withdraws = ForeignId(load_default=None, metadata={"description": f"For {WITHDRAWAL}: the outcome taken back."})
    note = fields.String(load_default=None, validate=validate.Length(max=_MOST_NOTE_CHARACTERS))

    @validates_schema
    def _require_what_the_kind_needs(self, outcome: JsonObject, **_: Any) -> None:
        needed = "withdraws" if outcome["kind"] == WITHDRAWAL else "card_id"
        if outcome["kind"] in KINDS and outcome[needed] is None:
            raise ValidationError(f"An outcome of the kind {outcome['kind']} needs this.", needed)
        if outcome["withdraws"] and outcome["kind"] != WITHDRAWAL:
            raise ValidationError(f"Only the kind {WITHDRAWAL} takes an outcome back.", "withdraws")


class WindowSchema(StrictSchema):
    window_days = Whole(
        1, MAX_WINDOW_DAYS, required=True, metadata={"description": "How long a deploy must go without trouble."}
    )


class ScopeQuery(StrictSchema):
    source = fields.String(
        load_default=None,
        validate=validate.Regexp(r"(api|link:[0-9]{1,19})\Z", error="Must be api or link:ID."),
        metadata={"description": "`api` or `link:ID`. By default, all."},
    )
    factory_id = ForeignId(load_default=None)


class OutcomesQuery(ScopeQuery):
    card_id = ForeignId(load_default=None)
    kind = Name(load_default=None)


class CardsQuery(ScopeQuery):
    figure = fields.String(validate=validate.OneOf(FIGURES), load_default=None)
