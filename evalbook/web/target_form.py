"""The forms of an endpoint and of a model connection: from their settings to controls, and back."""

from flask import request

from evalbook.rules.refusal import invalid_field
from evalbook.rules.values import Json, JsonObject, encode_within_limits, parse
from evalbook.scorers.base import Sample
from evalbook.targets.models import Binding, Target
from evalbook.targets.schemas import TOKEN_CAPS, BindingSchema, ModelSchema
from evalbook.web.filters import pretty


def shown_values(kind: type[Target], target: Target | None) -> JsonObject:
    """What the controls start with, by their names."""
    values = _defaults(kind) | (target.snapshot() if target else {})
    for group in ("stream", "prices"):
        values |= {f"{group}.{name}": value for name, value in (values.pop(group, None) or {}).items()}
    if kind is Binding:
        body = values["body"]
        values["body"] = encode_within_limits(body) if isinstance(body, str) else pretty(body)
    else:
        others = dict(values["parameters"])
        if cap_name := next((name for name in TOKEN_CAPS if name in others), None):
            values |= {"token_cap_name": cap_name, "token_cap": others.pop(cap_name)}
        values["parameters"] = pretty(others) if others else ""
    return {name: _plain(value) for name, value in values.items() if value is not None}


def _plain(value: Json) -> Json:
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _defaults(kind: type[Target]) -> JsonObject:
    schema = BindingSchema() if kind is Binding else ModelSchema()
    defaults = {name: field.load_default for name, field in schema.fields.items() if not field.required}
    return {name: default() if callable(default) else default for name, default in defaults.items()}


def read_target(kind: type[Target]) -> JsonObject:
    """Every field, so that a control which was emptied goes back to its default."""
    given = _defaults(kind) | {"name": "", kind.url_field: ""}
    given |= _filled("", "name", kind.url_field, "concurrency", "timeout_seconds")
    given["headers"] = {name: value or None for name, value in _pairs("headers").items()}
    return given | (_binding_fields() if kind is Binding else _model_fields())


def _binding_fields() -> JsonObject:
    stream = _filled("stream.", "format", "text_path", "done")
    given = _filled("", "output_path") | {"extract": _pairs("extract")}
    given |= {"body": _json("body")} if _filled("", "body") else {}
    return given | {"stream": stream if "format" in stream else None}


def _model_fields() -> JsonObject:
    form, parameters = request.form, _json_object("parameters")
    if cap := form.get("token_cap", "").strip():
        cap_name = form.get("token_cap_name") or TOKEN_CAPS[0]
        if not (cap.isascii() and cap.isdecimal() and len(cap) < 9 and 0 < int(cap) <= 10**7):
            raise invalid_field("token_cap", "Must be a whole number from 1 to 10,000,000.")
        if cap_name in parameters:
            raise invalid_field("parameters", f"{cap_name} is already set as the token cap.")
        parameters[cap_name] = int(cap)
    return {
        "model": form.get("model", ""),
        "api_key": form.get("api_key", "").strip() or ("" if "remove_api_key" in form else None),
        "prices": _filled("prices.", "input", "output", "cached_input") or None,
        "parameters": parameters,
    }


def read_test_sample() -> Sample:
    text = request.form.get("input", "").replace("\r\n", "\n")
    return Sample(input=_json("input") if "input_is_json" in request.form else text, metadata=_json_object("metadata"))


def typed_rows(group: str) -> list[tuple[str, str]]:
    rows = zip(request.form.getlist(f"{group}.name"), request.form.getlist(f"{group}.value"), strict=False)
    return [(name.strip(), value.strip()) for name, value in rows]


def _pairs(group: str) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for number, (name, value) in enumerate(typed_rows(group), 1):
        if name in pairs or (value and not name):
            raise invalid_field(group, f"Row {number} needs a name of its own.")
        if name:
            pairs[name] = value
    return pairs


def _filled(prefix: str, *names: str) -> JsonObject:
    return {name: value for name in names if (value := request.form.get(prefix + name, "").strip())}


def _json(name: str) -> Json:
    try:
        value = parse(request.form.get(name, ""))
        encode_within_limits(value)
    except ValueError as error:
        advice = ' Put a template in quotes, as in "{{ input }}".' if name == "body" else ""
        raise invalid_field(name, f"This is not JSON: {error}.{advice}") from None
    return value


def _json_object(name: str) -> JsonObject:
    value = _json(name) if _filled("", name) else {}
    if not isinstance(value, dict):
        raise invalid_field(name, 'Must be a JSON object, such as {"name": "value"}.')
    return value
