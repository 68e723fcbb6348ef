"""The OpenAPI document, made from the routes' own declarations."""

import inspect
import re
from functools import cache
from typing import Any

from marshmallow import Schema, fields
lazy from apispec import APISpec
lazy from apispec.ext.marshmallow import MarshmallowPlugin

from evalbook import __version__
from evalbook.api.routing import PREFIX, ROUTES, Route, route
from evalbook.rules.values import JsonObject

_PATH_PART = re.compile(r"<(?:(\w+):)?(\w+)>")


class RefusalDetail(Schema):
    code = fields.String(required=True)
    message = fields.String(required=True)
    problems = fields.Dict(data_key="fields", values=fields.List(fields.String()))


class RefusalAnswer(Schema):
    error = fields.Nested(RefusalDetail, required=True)


@route("GET", "/openapi.json", role=None, answer="application/json")
@cache
def get_openapi() -> JsonObject:
    """Get this document."""
    spec = APISpec(
        "EvalBook",
        __version__,
        "3.1.0",
        [MarshmallowPlugin()],
        servers=[{"url": PREFIX}],
        security=[{"key": []}],
    )
    spec.components.security_scheme("key", {"type": "http", "scheme": "bearer"})
    for declared in ROUTES:
        spec.path(_PATH_PART.sub(r"{\2}", declared.path), operations={declared.method.lower(): _operation(declared)})
    return spec.to_dict()


def _operation(declared: Route) -> JsonObject:
    summary, _, description = (inspect.getdoc(declared.view) or "").partition("\n\n")
    role = f"Needs the {declared.role} role." if declared.role else "Needs no key."
    operation: JsonObject = {
        "operationId": declared.view.__name__,
        "summary": summary,
        "description": f"{description} {role}".strip(),
        "tags": [declared.view.__module__.rpartition(".")[2]],
        "parameters": _parameters(declared),
        "responses": {
            str(declared.status): {"description": "Success.", "content": _answer(declared)},
            "default": {
                "description": "A refusal.",
                "content": {"application/json": {"schema": RefusalAnswer}},
            },
        },
    }
    if declared.role is None:
        operation["security"] = []
    if declared.body:
        content: JsonObject = {"application/json": {"schema": declared.body}}
        if declared.files:
            content["multipart/form-data"] = {"schema": _with_files(declared)}
        operation["requestBody"] = {"required": True, "content": content}
    return operation


def _with_files(declared: Route) -> type[Schema]:
    assert declared.body
    parts: dict[str, Any] = {
        part: fields.String(metadata={"format": "binary", "description": description})
        for part, description in declared.files.items()
    }
    return type(f"{declared.body.__name__}Upload", (declared.body,), parts)


def _parameters(declared: Route) -> list[JsonObject]:
    parameters: list[JsonObject] = [
        {
            "in": "path",
            "name": name,
            "required": True,
            "schema": {"type": "integer" if kind == "id" else "string"},
        }
        for kind, name in _PATH_PART.findall(declared.path)
    ]
    if declared.query:
        parameters.append({"in": "query", "schema": declared.query})
    if declared.once:
        description = "The same key and request are answered as before, and create nothing new."
        parameters.append(
            {
                "in": "header",
                "name": "Idempotency-Key",
                "description": description,
                "schema": {"type": "string"},
            }
        )
    return parameters


def _answer(declared: Route) -> JsonObject:
    if isinstance(declared.answer, str):
        # An export names the media type of its default format, and CSV is the other.
        has_formats = declared.query and "format" in declared.query().fields
        return {media_type: {} for media_type in (declared.answer, *(["text/csv"] if has_formats else []))}
    schema: Any = declared.answer or {"type": "object"}
    if declared.query and "after" in declared.query().fields:
        properties = {"items": {"type": "array", "items": schema}, "next": {"type": ["integer", "null"]}}
        schema = {"type": "object", "properties": properties}
    return {"application/json": {"schema": schema}}
