from marshmallow import Schema, fields

from evalbook.accounts.access import Actor
from evalbook.api.datasets import DatasetAnswer
from evalbook.api.routing import route
from evalbook.api.shapes import NamedPageQuery, Time
from evalbook.platform.paging import Page, page_of
from evalbook.rules.refusal import invalid_field
from evalbook.rules.validation import Name, StrictSchema, Whole
from evalbook.rules.values import JsonObject
from evalbook.suites import publish
from evalbook.suites.models import Suite, SuiteVersion
from evalbook.suites.read import get_suite_version
from evalbook.suites.schemas import SuiteSchema


class NewVersion(SuiteSchema):
    name = Name(load_default=None)
    activate = fields.Boolean(
        load_default=True,
        metadata={"description": "If false, the active version stays, and an equal version is reused."},
    )


class VersionChoice(StrictSchema):
    version = Whole(required=True)


class SuiteQuery(StrictSchema):
    version = Whole(load_default=None, metadata={"description": "By default, the active one."})


class SuiteAnswer(Schema):
    id = fields.Integer(attribute="suite_id")
    name = fields.String(attribute="suite.name")
    version = fields.Integer(attribute="number")
    active_version = fields.Integer(attribute="suite.active_number")
    latest_version = fields.Integer(attribute="suite.latest_number")
    digest = fields.String()
    modes = fields.List(fields.String())
    dataset = fields.Nested(DatasetAnswer, attribute="dataset_version", allow_none=True)
    checks = fields.List(fields.Dict(), attribute="definition.checks")
    gate_expiry_days = fields.Float(attribute="definition.gate_expiry_days")
    created_at = Time()


@route("POST", "/suites", body=SuiteSchema, answer=SuiteAnswer, status=201, once="atomic")
def create_suite(actor: Actor, body: JsonObject) -> SuiteVersion:
    """Create a suite with its first version."""
    return publish.create_suite(actor, body)


@route("POST", "/suites/<id:suite_id>/versions", body=NewVersion, answer=SuiteAnswer, status=201, once="atomic")
def create_suite_version(actor: Actor, suite_id: int, body: JsonObject) -> SuiteVersion:
    """Add a version to a suite, and make it the active one."""
    suite = actor.get(Suite, suite_id)
    if body["name"] not in (None, suite.name):
        raise invalid_field("name", f"This suite is named “{suite.name}”, and a version cannot rename it.")
    return publish.publish_version(actor, suite, body, activate=body["activate"])


@route("PUT", "/suites/<id:suite_id>/active-version", body=VersionChoice, answer=SuiteAnswer)
def activate_suite_version(actor: Actor, suite_id: int, body: JsonObject) -> SuiteVersion:
    """Choose the version that evaluations use when they name none."""
    version = get_suite_version(actor, suite_id, body["version"])
    publish.activate_version(actor, version)
    return version


@route("GET", "/suites", query=NamedPageQuery, answer=SuiteAnswer)
def list_suites(actor: Actor, query: JsonObject) -> Page[SuiteVersion]:
    """List the suites, each as its active version."""
    name = query.pop("name")
    active = actor.select(SuiteVersion).join(Suite).where(SuiteVersion.number == Suite.active_number)
    return page_of(active.where(Suite.name == name) if name else active, SuiteVersion.suite_id, **query)


@route("GET", "/suites/<id:suite_id>", query=SuiteQuery, answer=SuiteAnswer)
def get_suite(actor: Actor, suite_id: int, query: JsonObject) -> SuiteVersion:
    """Get one version of a suite."""
    return get_suite_version(actor, suite_id, query["version"])
