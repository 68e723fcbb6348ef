"""Saving, finding and deleting bindings and model connections."""

from evalbook.accounts.access import Actor
from evalbook.accounts.models import Project
from evalbook.platform.addresses import split_url
from evalbook.platform.database import add, db, lock, transaction
from evalbook.platform.secrets import encrypt
from evalbook.rules.refusal import Refusal, invalid_field, suggest
from evalbook.rules.validation import load
from evalbook.rules.values import JsonObject, encode
from evalbook.targets.models import Binding, ModelConnection, Target
from evalbook.targets.schemas import BindingSchema, ModelSchema
from evalbook.targets.secrets import hide_query, secrets_of
lazy from evalbook.platform.outbound import check_url

_NO_SECRETS: JsonObject = {"headers": {}, "query": {}, "api_key": None}
_ENTER_AGAIN = "Enter the value. A saved secret never goes to another host."


def create_target[AnyTarget: Target](actor: Actor, kind: type[AnyTarget], given: JsonObject) -> AnyTarget:
    """`kind` is Binding or ModelConnection, and `given` holds the fields of its schema."""
    actor.require("admin", f"add a {kind.noun}")
    with transaction():
        return add(_fill(actor, kind(project_id=actor.project_id, created_by=actor.name), given))


def update_target[AnyTarget: Target](actor: Actor, target: AnyTarget, changes: JsonObject) -> AnyTarget:
    """Fields that are left out stay as they are. Running evaluations keep the settings that they began with."""
    actor.require("admin", f"change a {target.noun}")
    with transaction():
        lock(target)
        saved = {name: value for name, value in target.snapshot().items() if name not in ("id", "has_api_key")}
        return _fill(actor, target, saved | changes)


def delete_target(actor: Actor, target: Target) -> None:
    """An evaluation that is calling it stops, and says why."""
    actor.require("admin", f"delete a {target.noun}")
    with transaction():
        db.session.delete(target)


def model_named(actor: Actor, name: str, field: str = "model") -> ModelConnection:
    models = {model.name: model for model in db.session.scalars(actor.select(ModelConnection))}
    if name not in models:
        raise invalid_field(field, f"There is no model connection “{name}”. {suggest(name, models)}", "UNKNOWN_MODEL")
    return models[name]


def _fill[AnyTarget: Target](actor: Actor, target: AnyTarget, given: JsonObject) -> AnyTarget:
    settings = load(BindingSchema() if isinstance(target, Binding) else ModelSchema(), given)
    check_url(settings[target.url_field], target.url_field)
    name, concurrency = settings.pop("name"), settings.pop("concurrency")
    lock(db.session.get_one(Project, actor.project_id))
    namesake = db.session.scalar(actor.select(type(target)).filter_by(name=name))
    if namesake not in (None, target):
        problem = f"There is already a {target.noun} with this name."
        raise Refusal("NAME_TAKEN", f"name: {problem}", status=409, fields={"name": [problem]})
    target.encrypted_secrets = encrypt(encode(_take_secrets(target, settings)))
    target.name, target.concurrency, target.settings = name, concurrency, settings
    return target


def _take_secrets(target: Target, settings: JsonObject) -> JsonObject:
    """Leaves only the secrets' places in `settings`."""
    field = target.url_field
    before = secrets_of(target) if target.id else _NO_SECRETS
    moved = target.id and split_url(target.settings[field])[0] != split_url(settings[field])[0]
    saved = _NO_SECRETS if moved else before
    settings[field], query = hide_query(settings[field], saved["query"], field)
    headers = {
        name: saved["headers"].get(name) if value is None else value for name, value in settings["headers"].items()
    }
    for name in (name for name, value in headers.items() if value is None):
        raise invalid_field(f"headers.{name}", _ENTER_AGAIN)
    settings["headers"] = dict.fromkeys(headers)
    api_key = settings.pop("api_key", None)
    if api_key is None and (api_key := before["api_key"]) and moved:
        raise invalid_field("api_key", _ENTER_AGAIN)
    if isinstance(target, ModelConnection):
        settings["has_api_key"] = bool(api_key)
    return {"headers": headers, "query": query, "api_key": api_key or None}
