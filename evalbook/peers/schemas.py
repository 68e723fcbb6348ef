"""What an admin gives for a link, and what a peer sends."""

from marshmallow import EXCLUDE, Schema, fields, validate

from evalbook.evaluations.schemas import Moment
from evalbook.impact.schemas import ForeignId
from evalbook.rules.modes import MODES
from evalbook.rules.validation import Name, StrictSchema, Whole, within_limits

DEFAULT_OVERLAP_HOURS = 24
_MOST_URL_CHARACTERS = 2_000
# A report holds the peer's organization id, and RFC 8785 holds no larger integer.
_LARGEST_SIGNABLE = 2**53 - 1


class LinkSchema(StrictSchema):
    app = Name(load_default="codebook")
    workspace_id = ForeignId(required=True)
    organization_id = Whole(1, _LARGEST_SIGNABLE, required=True, metadata={"description": "Its id in the peer."})
    base_url = Name(max_length=_MOST_URL_CHARACTERS, required=True)


class RotationSchema(StrictSchema):
    overlap_hours = Whole(
        0, 168, load_default=DEFAULT_OVERLAP_HOURS, metadata={"description": "How long the old secret still works."}
    )


class PeerSchema(Schema):
    """Ignores unknown fields, so that a peer can be newer than this EvalBook."""

    class Meta:
        unknown = EXCLUDE


class _Origin(PeerSchema):
    app = Name(required=True)
    workspace_id = ForeignId(required=True)


class Envelope(PeerSchema):
    organization_id = Whole(required=True)
    sub = ForeignId(required=True)
    project_id = Whole(required=True)
    origin = fields.Nested(_Origin, required=True)


class _SuiteChoice(PeerSchema):
    id = Whole(required=True)
    version = Whole(load_default=None)


class EvaluationRequest(PeerSchema):
    idempotency_key = fields.String(required=True, validate=validate.Length(1, 1_000))
    mode = fields.String(validate=validate.OneOf(MODES), load_default=None)
    suite = fields.Nested(_SuiteChoice, required=True)
    subject = fields.Dict(required=True, validate=within_limits)
    context = fields.Dict(load_default=None, validate=within_limits)
    deadline = Moment(load_default=None)
    callback_url = Name(max_length=_MOST_URL_CHARACTERS, load_default=None)


class EvaluationChoice(PeerSchema):
    evaluation_id = Whole(required=True)
