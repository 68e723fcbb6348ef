from flask import Response
from marshmallow import Schema, fields, validate

from evalbook.accounts.access import Actor
from evalbook.api.routing import route
from evalbook.evaluations.read import get_evaluation
from evalbook.platform.serving import download
from evalbook.reports.bundle import stream_bundle
from evalbook.reports.read import describe_report, report_of
from evalbook.reports.signing import signing_key_named
from evalbook.rules.validation import Name, StrictSchema
from evalbook.rules.values import JsonObject

_PEM = "application/x-pem-file"


class Signature(Schema):
    algorithm = fields.String()
    key_id = fields.String()
    value = fields.String(metadata={"description": "Base64, over the RFC 8785 bytes of `body`."})


class KeyQuery(StrictSchema):
    key_id = Name(load_default=None, metadata={"description": "A report's `signature.key_id`, for an earlier key."})


class ReportAnswer(Schema):
    id = fields.Integer()
    status = fields.String(validate=validate.OneOf(["current", "superseded", "expired"]))
    digest = fields.String()
    signature = fields.Nested(Signature)
    body = fields.Dict(metadata={"description": "The verdict, the checks and what was evaluated."})


@route("GET", "/evaluations/<id:evaluation_id>/report", answer=ReportAnswer)
def get_report(actor: Actor, evaluation_id: int) -> JsonObject:
    """Get the signed report. Before the evaluation ends, the answer is 409 REPORT_NOT_READY."""
    return describe_report(report_of(get_evaluation(actor, evaluation_id)))


@route("GET", "/evaluations/<id:evaluation_id>/bundle", answer="application/zip")
def get_bundle(actor: Actor, evaluation_id: int) -> Response:
    """Download the bundle that `evalbook verify` checks."""
    report = report_of(get_evaluation(actor, evaluation_id))
    return download(stream_bundle(report), f"evaluation-{evaluation_id}.zip", "application/zip")


@route("GET", "/signing-key", role=None, query=KeyQuery, answer=_PEM)
def get_signing_key(query: JsonObject) -> Response:
    """Get the public key that reports are signed with."""
    return Response(signing_key_named(query["key_id"]).public_pem, mimetype=_PEM)
