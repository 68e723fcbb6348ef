"""Declaring a route once, for its key, role, input, answer, idempotency and OpenAPI entry."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, Literal

from flask import Blueprint, Response, g, request
from marshmallow import Schema, fields

from evalbook.accounts.audit import attribute_to
from evalbook.accounts.idempotency import answer_once
from evalbook.accounts.keys import key_as_actor
from evalbook.files.fields import FieldMapField
from evalbook.platform.paging import Page
from evalbook.platform.serving import bearer_token, json_response, parse_body, request_body
from evalbook.rules.limits import MAX_JSON_BODY_BYTES, MAX_UPLOAD_BYTES
from evalbook.rules.refusal import Refusal, invalid_field
from evalbook.rules.validation import StrictSchema, Whole, load
from evalbook.rules.values import Json, encode, parse

PREFIX = "/api/v1"
# `evalbook run` calls the routes inside its own process as this actor. No HTTP header can set it.
LOCAL_ACTOR = "evalbook.actor"
blueprint = Blueprint("api", __name__, url_prefix=PREFIX)


class PageQuery(StrictSchema):
    limit = Whole(1, 1_000, load_default=100)
    after = Whole(0, load_default=None, metadata={"description": "The `next` of the page before."})


@dataclass(frozen=True, kw_only=True)
class Route:
    """The view gets the actor, the path's ids, and `body` and `query` where they are declared.

    It returns a Response, a Page, an object for `answer` to dump, or a dict already in that shape.
    """

    method: str
    path: str
    view: Callable[..., Any]
    # None for a route that needs no key.
    role: str | None
    body: type[Schema] | None = None
    # File parts and their descriptions. With any, the body may also come as multipart/form-data.
    files: dict[str, str] = field(default_factory=dict)
    query: type[Schema] | None = None
    # A schema, or the media type of an answer that is not JSON. A query with `after` makes it a list.
    answer: type[Schema] | str | None = None
    status: int = 200
    # How Idempotency-Key is honoured; see `answer_once`. With `own`, the view does it.
    once: Literal["atomic", "repeatable", "own"] | None = None

    @cached_property
    def dumper(self) -> Schema:
        assert isinstance(self.answer, type)
        return self.answer()


ROUTES: list[Route] = []


def route[View: Callable[..., Any]](method: str, path: str, **options: Any) -> Callable[[View], View]:
    """The options are Route's. Reading takes a viewer and writing a member, unless `role` says otherwise."""
    options.setdefault("role", "viewer" if method == "GET" else "member")

    def register(view: View) -> View:
        declared = Route(method=method, path=path, view=view, **options)
        ROUTES.append(declared)
        blueprint.add_url_rule(path, view.__name__, partial(_dispatch, declared), methods=[method])
        return view

    return register


def _dispatch(declared: Route, **arguments: Any) -> Response:
    if declared.role:
        arguments["actor"] = actor = g.actor = request.environ.get(LOCAL_ACTOR) or key_as_actor(bearer_token())
        attribute_to(actor)
        actor.require(declared.role)
    if declared.query:
        arguments["query"] = load(declared.query(), request.args.to_dict())
    if declared.body:
        schema = declared.body()
        is_upload = declared.files and request.mimetype == "multipart/form-data"
        arguments["body"] = load(schema, _multipart_body(schema, declared) if is_upload else json_body())

    def respond() -> Any:
        return _dump(declared, declared.view(**arguments))

    if declared.once in ("atomic", "repeatable") and (key := idempotency_key()):
        answer = answer_once(actor, key, request_digest(), respond, atomic=declared.once == "atomic")
    else:
        answer = respond()
    return answer if isinstance(answer, Response) else json_response(answer, declared.status)


def json_body() -> Json:
    return parse_body(request_body(MAX_JSON_BODY_BYTES))


def _multipart_body(schema: Schema, declared: Route) -> Json:
    """A part for a field that takes an object or a list holds JSON."""
    request.max_content_length = MAX_UPLOAD_BYTES
    for part in request.files.keys() - declared.files.keys():
        raise invalid_field(part, f"Unknown file part. Use one of: {', '.join(declared.files)}.")
    body: dict[str, Json] = request.form.to_dict()
    for name, declared_field in schema.load_fields.items():
        part = declared_field.data_key or name
        if part in body and isinstance(declared_field, fields.Nested | fields.Dict | fields.List | FieldMapField):
            try:
                body[part] = parse(body[part])
            except ValueError as error:
                raise invalid_field(part, f"This part must hold JSON: {error}.") from None
    return body


def _dump(declared: Route, value: Any) -> Any:
    if isinstance(value, Page):
        return {"items": [_dump(declared, item) for item in value.items], "next": value.next}
    if value is None or isinstance(value, dict | Response):
        return {} if value is None else value
    return declared.dumper.dump(value)


def idempotency_key() -> str | None:
    return request.headers.get("Idempotency-Key") or None


def request_digest() -> str:
    """Equal for the same request sent again, whatever its multipart boundary."""
    digest = hashlib.sha256(f"{request.method} {request.path}\n".encode())
    if request.mimetype != "multipart/form-data":
        digest.update(request.get_data())
        return digest.hexdigest()
    digest.update(encode(sorted(request.form.items())).encode())
    for part, file in sorted(request.files.items()):
        file.stream.seek(0)
        digest.update(part.encode() + hashlib.file_digest(file.stream, "sha256").digest())  # type: ignore[call-overload]
        file.stream.seek(0)
    return digest.hexdigest()


def refusal_response(refusal: Refusal) -> Response:
    error = {"code": refusal.code, "message": refusal.message, "fields": refusal.fields}
    response = json_response({"error": error}, refusal.status)
    if refusal.status == 401:
        response.headers["WWW-Authenticate"] = "Bearer"
    return response
