from flask import Response
from marshmallow import Schema, fields

from evalbook.accounts.access import Actor
from evalbook.api.datasets import DatasetAnswer
from evalbook.api.routing import PageQuery, route
from evalbook.api.shapes import NamedPageQuery, Time
from evalbook.platform.paging import Page, page_of
from evalbook.platform.serving import download, uploaded
from evalbook.rules.validation import Name, StrictSchema, Whole
from evalbook.rules.values import JsonObject
from evalbook.suites import publish
from evalbook.suites.file import write_suite_file
from evalbook.suites.models import Suite, SuiteVersion
from evalbook.suites.read import get_suite_version, select_active_versions
from evalbook.suites.schemas import SuiteSchema
from evalbook.suites.upload import publish_suite_file

_FILES = {"file": "A suite file.", "data": "The data file that its `dataset.path` names."}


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


class SuiteUpload(StrictSchema):
    suite_id = Whole(load_default=None, metadata={"description": "Add a version to this suite."})
    dataset_id = Whole(load_default=None, metadata={"description": "Use this dataset instead of the file's."})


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
    return publish.publish_version(actor, actor.get(Suite, suite_id), body, activate=body["activate"])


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
    active = select_active_versions(actor)
    return page_of(active.where(Suite.name == name) if name else active, SuiteVersion.suite_id, **query)


@route("GET", "/suites/<id:suite_id>", query=SuiteQuery, answer=SuiteAnswer)
def get_suite(actor: Actor, suite_id: int, query: JsonObject) -> SuiteVersion:
    """Get one version of a suite."""
    return get_suite_version(actor, suite_id, query["version"])


@route("GET", "/suites/<id:suite_id>/versions", query=PageQuery, answer=SuiteAnswer)
def list_suite_versions(actor: Actor, suite_id: int, query: JsonObject) -> Page[SuiteVersion]:
    """List a suite's versions, oldest first."""
    versions = actor.select(SuiteVersion).filter_by(suite_id=actor.get(Suite, suite_id).id)
    return page_of(versions, SuiteVersion.number, **query)


@route("GET", "/suites/<id:suite_id>/file", query=SuiteQuery, answer="application/yaml")
def export_suite(actor: Actor, suite_id: int, query: JsonObject) -> Response:
    """Download one version as a suite file."""
    version = get_suite_version(actor, suite_id, query["version"])
    return download([write_suite_file(version)], f"{version.suite.name}.yaml", "application/yaml")


@route("POST", "/suite-files", body=SuiteUpload, files=_FILES, answer=SuiteAnswer, status=201, once="repeatable")
def upload_suite_file(actor: Actor, body: JsonObject) -> SuiteVersion:
    """Create a suite from a suite file, or add an active version to one."""
    suite, data = body["suite_id"] and actor.get(Suite, body["suite_id"]), uploaded("data")
    return publish_suite_file(
        actor, uploaded("file"), suite=suite, dataset_id=body["dataset_id"], data=[data] if data else []
    )
