from marshmallow import Schema, fields

from evalbook.accounts.access import Actor
from evalbook.api.routing import route
from evalbook.api.shapes import NamedPageQuery, any_json
from evalbook.platform.paging import Page, page_of
from evalbook.rules.validation import StrictSchema, within_limits
from evalbook.rules.values import JsonObject
from evalbook.scorers.base import Sample
from evalbook.targets.direct import send_test_request
from evalbook.targets.endpoints import Answer
from evalbook.targets.manage import create_target, delete_target, update_target
from evalbook.targets.models import Binding, ModelConnection, Target
from evalbook.targets.schemas import BindingSchema, ModelSchema


class BindingChange(BindingSchema):
    def __init__(self, **options: object) -> None:
        super().__init__(partial=tuple(self._declared_fields))


class ModelChange(ModelSchema):
    def __init__(self, **options: object) -> None:
        super().__init__(partial=tuple(self._declared_fields))


class BindingAnswer(BindingSchema):
    id = fields.Integer()


class ModelAnswer(ModelSchema):
    class Meta:
        exclude = ("api_key",)

    id = fields.Integer()
    has_api_key = fields.Boolean()


class TestRequest(StrictSchema):
    input = fields.Raw(load_default="Say hello.", validate=within_limits)
    metadata = fields.Dict(load_default=dict, validate=within_limits)


class TestAnswer(Schema):
    error = fields.String(allow_none=True, metadata={"description": "Why a case would be an error."})
    status = fields.Integer(allow_none=True)
    reply = fields.String(allow_none=True, metadata={"description": "The start of the reply, less secrets."})
    output = any_json()
    output_metadata = any_json()
    latency_ms = fields.Float(allow_none=True)
    usage = any_json()
    cost_usd = fields.Float(allow_none=True)


def _page(actor: Actor, kind: type[Target], query: JsonObject) -> Page[JsonObject]:
    name, targets = query.pop("name"), actor.select(kind)
    page = page_of(targets.filter_by(name=name) if name else targets, kind.id, **query)
    return Page([target.snapshot() for target in page.items], page.next)


@route("POST", "/bindings", role="admin", body=BindingSchema, answer=BindingAnswer, status=201, once="atomic")
def create_binding(actor: Actor, body: JsonObject) -> JsonObject:
    """Add an HTTP endpoint that evaluations can call."""
    return create_target(actor, Binding, body).snapshot()


@route("GET", "/bindings", query=NamedPageQuery, answer=BindingAnswer)
def list_bindings(actor: Actor, query: JsonObject) -> Page[JsonObject]:
    """List the bindings, without their secrets."""
    return _page(actor, Binding, query)


@route("GET", "/bindings/<id:binding_id>", answer=BindingAnswer)
def get_binding(actor: Actor, binding_id: int) -> JsonObject:
    """Get a binding, without its secrets."""
    return actor.get(Binding, binding_id).snapshot()


@route("PATCH", "/bindings/<id:binding_id>", role="admin", body=BindingChange, answer=BindingAnswer)
def update_binding(actor: Actor, binding_id: int, body: JsonObject) -> JsonObject:
    """Change some of a binding's fields. With a new host, its secrets must be given again."""
    return update_target(actor, actor.get(Binding, binding_id), body).snapshot()


@route("DELETE", "/bindings/<id:binding_id>", role="admin")
def delete_binding(actor: Actor, binding_id: int) -> None:
    """Delete a binding. Evaluations keep their copy of its settings."""
    delete_target(actor, actor.get(Binding, binding_id))


@route("POST", "/bindings/<id:binding_id>/test", role="admin", body=TestRequest, answer=TestAnswer)
def try_binding(actor: Actor, binding_id: int, body: JsonObject) -> Answer:
    """Send one request, and show the reply and what is read from it."""
    return send_test_request(actor, actor.get(Binding, binding_id), Sample(**body))


@route("POST", "/models", role="admin", body=ModelSchema, answer=ModelAnswer, status=201, once="atomic")
def create_model(actor: Actor, body: JsonObject) -> JsonObject:
    """Add a connection to an OpenAI-compatible model, for prompts and judges."""
    return create_target(actor, ModelConnection, body).snapshot()


@route("GET", "/models", query=NamedPageQuery, answer=ModelAnswer)
def list_models(actor: Actor, query: JsonObject) -> Page[JsonObject]:
    """List the model connections, without their secrets."""
    return _page(actor, ModelConnection, query)


@route("GET", "/models/<id:model_id>", answer=ModelAnswer)
def get_model(actor: Actor, model_id: int) -> JsonObject:
    """Get a model connection, without its secrets."""
    return actor.get(ModelConnection, model_id).snapshot()


@route("PATCH", "/models/<id:model_id>", role="admin", body=ModelChange, answer=ModelAnswer)
def update_model(actor: Actor, model_id: int, body: JsonObject) -> JsonObject:
    """Change some of a model connection's fields. With a new host, its secrets must be given again."""
    return update_target(actor, actor.get(ModelConnection, model_id), body).snapshot()


@route("DELETE", "/models/<id:model_id>", role="admin")
def delete_model(actor: Actor, model_id: int) -> None:
    """Delete a model connection. Evaluations keep their copy of its settings."""
    delete_target(actor, actor.get(ModelConnection, model_id))


@route("POST", "/models/<id:model_id>/test", role="admin", body=TestRequest, answer=TestAnswer)
def try_model(actor: Actor, model_id: int, body: JsonObject) -> Answer:
    """Send the input as one user message, and show the reply."""
    return send_test_request(actor, actor.get(ModelConnection, model_id), Sample(**body))
