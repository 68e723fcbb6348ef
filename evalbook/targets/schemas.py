import re
from typing import Any

from marshmallow import ValidationError, fields, validate

from evalbook.rules.validation import Name, StrictSchema, Whole, within_limits
from evalbook.rules.values import Json, JsonObject
from evalbook.scorers.selectors import valid_path
from evalbook.scorers.settings import one_of
from evalbook.targets.templates import valid_template

MAX_CONCURRENCY, MAX_TIMEOUT_SECONDS = 512, 3_600
DEFAULT_BODY = {"input": "{{ input }}", "example_id": "{{ example_id }}", "repeat": "{{ repeat }}"}
TOKEN_CAPS = ("max_tokens", "max_completion_tokens")
_OWN_HEADERS = ("content-length", "transfer-encoding", "connection", "accept-encoding", "idempotency-key")
_OWN_PARAMETERS = ("model", "messages", "stream", "stream_options", "n", "best_of")


class HeaderValue(fields.String):
    def _deserialize(self, *arguments: Any, **options: Any) -> str:
        value = super()._deserialize(*arguments, **options).strip()
        if len(value) > 8_000 or not (value.isascii() and value.isprintable()):
            raise ValidationError("Must be one line of at most 8,000 ASCII characters.")
        return value


def _valid_headers(headers: JsonObject) -> None:
    for name in headers:
        if not re.fullmatch(r"[\w!#$%&'*+.^`|~-]{1,200}", name, re.ASCII):
            raise ValidationError("A header's name is one word, such as X-Api-Key, without a colon.")
        if name.lower() in _OWN_HEADERS:
            raise ValidationError(f"EvalBook sets {name} itself.")
    if len({name.lower() for name in headers}) < len(headers) or len(headers) > 50:
        raise ValidationError("Give at most 50 headers, each once.")


def _valid_body(body: Json) -> None:
    within_limits(body)
    if isinstance(body, str) and not body.startswith("{{"):
        raise ValidationError('Must be a JSON value such as {"message": "{{ input }}"}, not text that holds one.')
    valid_template(body)


def _valid_parameters(parameters: JsonObject) -> None:
    within_limits(parameters)
    for name, value in parameters.items():
        if name in _OWN_PARAMETERS:
            raise ValidationError(f"{name} cannot be set here.")
        if name in TOKEN_CAPS and not (type(value) is int and 0 < value <= 10**7):
            raise ValidationError(f"{name} must be a whole number from 1 to 10,000,000.")


def _parameters() -> fields.Dict:
    described = {"description": "Sent as they are, such as temperature, max_tokens or tools."}
    return fields.Dict(keys=fields.String(), load_default=dict, validate=_valid_parameters, metadata=described)


def _price(**options: Any) -> fields.Float:
    return fields.Float(validate=validate.Range(0, 100_000), **options)


class StreamSchema(StrictSchema):
    format = one_of("sse", "ndjson", required=True)
    text_path = fields.String(required=True, validate=valid_path)
    done = Name(
        load_default=None,
        validate=lambda done: valid_path(done) if done.startswith("$") else None,
        metadata={"description": "The last event's data or name, or a JSONPath that is set only in it."},
    )


class TargetSchema(StrictSchema):
    name = Name(required=True)
    headers = fields.Dict(
        keys=fields.String(),
        values=HeaderValue(allow_none=True),
        load_default=dict,
        validate=_valid_headers,
        metadata={"description": "Values are never shown again. In a change, null keeps the saved one."},
    )
    concurrency = Whole(1, MAX_CONCURRENCY, load_default=8)
    timeout_seconds = fields.Float(load_default=120.0, validate=validate.Range(0.05, MAX_TIMEOUT_SECONDS))


class BindingSchema(TargetSchema):
    url = Name(required=True, max_length=4_000)
    body = fields.Raw(load_default=lambda: dict(DEFAULT_BODY), validate=_valid_body)
    output_path = fields.String(load_default="$.output", validate=valid_path)
    extract = fields.Dict(
        keys=Name(), values=fields.String(validate=valid_path), load_default=dict, validate=validate.Length(max=50)
    )
    stream = fields.Nested(StreamSchema, load_default=None)


class PricesSchema(StrictSchema):
    """US dollars for a million tokens."""

    input = _price(required=True)
    output = _price(required=True)
    cached_input = _price(load_default=None)


class ModelSchema(TargetSchema):
    base_url = Name(required=True, max_length=4_000)
    model = Name(required=True)
    api_key = HeaderValue(load_default=None, metadata={"description": "In a change, empty text removes it."})
    prices = fields.Nested(PricesSchema, load_default=None)
    parameters = _parameters()


class MessageSchema(StrictSchema):
    role = one_of("system", "developer", "user", "assistant", required=True)
    content = fields.String(required=True, validate=valid_template)


class PromptSchema(StrictSchema):
    model = Name(required=True)
    messages = fields.List(fields.Nested(MessageSchema), required=True, validate=validate.Length(1, 200))
    parameters = _parameters()


def budget_field(**options: Any) -> fields.Float:
    return fields.Float(validate=validate.Range(0, 1_000_000, min_inclusive=False), **options)


class BudgetSchema(StrictSchema):
    budget_usd = budget_field(required=True)
