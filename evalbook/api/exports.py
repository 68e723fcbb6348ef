from flask import Response
from marshmallow import fields, validate

from evalbook.accounts.access import Actor
from evalbook.api.routing import route
from evalbook.evaluations.read import get_evaluation
from evalbook.platform.serving import download
from evalbook.reports.export import MEDIA_TYPES, export_cases
from evalbook.reports.read import report_of
from evalbook.rules.validation import StrictSchema
from evalbook.rules.values import JsonObject


class CaseExportQuery(StrictSchema):
    format = fields.String(validate=validate.OneOf(list(MEDIA_TYPES)), load_default="jsonl")


@route("GET", "/evaluations/<id:evaluation_id>/export", query=CaseExportQuery, answer=MEDIA_TYPES["jsonl"])
def export_evaluation(actor: Actor, evaluation_id: int, query: JsonObject) -> Response:
    """Download every case of a finished evaluation, with its output and results, as JSON Lines or CSV."""
    return download(*export_cases(report_of(get_evaluation(actor, evaluation_id)), query["format"]))
