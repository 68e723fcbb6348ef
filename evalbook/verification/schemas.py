"""What admins register, and what runners send."""

from marshmallow import EXCLUDE, Schema, ValidationError, fields, validate

from evalbook.rules.clone_urls import read_clone_url
from evalbook.rules.validation import Name, StrictSchema, Whole, within_limits
from evalbook.rules.values import Json, encode
from evalbook.verification.models import ISOLATIONS

MAX_SLOTS = 256
_MAX_DETAIL_CHARACTERS = 2_000_000


def _valid_clone_url(url: str) -> None:
    try:
        read_clone_url(url)
    except ValueError as error:
        raise ValidationError(str(error)) from None


def _bounded(detail: Json) -> None:
    within_limits(detail)
    if len(encode(detail)) > _MAX_DETAIL_CHARACTERS:
        raise ValidationError(f"May have at most {_MAX_DETAIL_CHARACTERS:,} characters.")


class CloneUrlSchema(StrictSchema):
    clone_url = Name(required=True, max_length=2_000, validate=_valid_clone_url)


class RepositorySchema(CloneUrlSchema):
    full_name = Name(required=True, metadata={"description": "As subjects name it, such as acme/api."})


class RunnerSchema(StrictSchema):
    name = Name(required=True)
    isolation = fields.String(validate=validate.OneOf(ISOLATIONS), load_default="container")


class _FromRunner(Schema):
    class Meta:
        # A runner may be newer than its server.
        unknown = EXCLUDE


class _Test(_FromRunner):
    name = fields.String(required=True)
    status = fields.String(required=True)
    message = fields.String(required=True)


class _Detail(_FromRunner):
    log = fields.String(load_default="")
    exit_code = fields.Integer(load_default=None)
    seconds = fields.Float(load_default=None)
    tests = fields.List(fields.Nested(_Test), load_default=list)
    test_counts = fields.Dict(keys=fields.String(), values=fields.Integer(), load_default=dict)
    protected_changes = fields.List(fields.String(), load_default=list)
    limits = fields.Dict(keys=fields.String(), values=fields.String(), load_default=dict)


class _Held(_FromRunner):
    id = Whole(required=True)
    attempt = Whole(required=True)


class _Finished(_Held):
    status = fields.String(required=True, validate=validate.OneOf(("pass", "fail", "error", "unsupported")))
    score = fields.Float(load_default=None)
    reason = fields.String(load_default=None, validate=validate.Length(max=10_000))
    commit_sha = fields.String(load_default=None)
    detail = fields.Nested(_Detail, load_default=lambda: _Detail().load({}), validate=_bounded)


class ExchangeSchema(_FromRunner):
    isolation = fields.String(required=True, validate=validate.OneOf(ISOLATIONS))
    held = fields.List(fields.Nested(_Held), load_default=list, validate=validate.Length(max=MAX_SLOTS + 1))
    finished = fields.List(fields.Nested(_Finished), load_default=list, validate=validate.Length(max=MAX_SLOTS + 1))
    free_slots = Whole(0, MAX_SLOTS, load_default=0)
    free_gate_slots = Whole(0, 1, load_default=0)
    # The runner inside `evalbook run` takes only that run's work.
    evaluation_id = Whole(load_default=None)
    leaving = fields.Boolean(load_default=False)
