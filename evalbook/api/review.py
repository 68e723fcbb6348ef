from flask import Response
from marshmallow import Schema, fields, validate

from evalbook.accounts.access import Actor
from evalbook.api.routing import PageQuery, route
from evalbook.api.shapes import Rows, Time, UploadOptions
from evalbook.files.fields import FieldMapField
from evalbook.platform.paging import Page, page_of
from evalbook.platform.serving import download, uploaded
from evalbook.reports.export import MEDIA_TYPES
from evalbook.review import labels
from evalbook.review.agreement import ANSWERS, agreement_of
from evalbook.review.labels import LABEL_FIELDS
from evalbook.review.models import Label
from evalbook.review.schemas import LABELS, ScopeSchema
from evalbook.review.scopes import Scope, get_scope
from evalbook.rules.refusal import invalid_field
from evalbook.rules.values import JsonObject


class LabelRow(Schema):
    example_id = fields.String()
    trace_id = fields.String()
    repeat = fields.Integer()
    check = fields.String()
    label = fields.String(required=True, validate=validate.OneOf(LABELS))
    note = fields.String(allow_none=True)


class LabelAnswer(LabelRow):
    id = fields.Integer()
    result = fields.String(allow_none=True, metadata={"description": "The check's own status."})
    source = fields.String()
    labelled_by = fields.String()
    labelled_at = Time()


class LabelsBody(ScopeSchema, UploadOptions):
    labels = Rows(LabelRow, load_default=None)
    field_map = FieldMapField(LABEL_FIELDS, data_key="fields", load_default=dict)


class LabelsQuery(ScopeSchema, PageQuery):
    disagreeing = fields.Boolean(load_default=False, metadata={"description": "Only those unlike the check's result."})


class LabelExportQuery(ScopeSchema):
    format = fields.String(validate=validate.OneOf(list(MEDIA_TYPES)), load_default="jsonl")


class ImportedLabelsAnswer(Schema):
    labels = fields.Integer()
    skipped = fields.Integer(metadata={"description": "Rows whose label was empty."})
    notes = fields.List(fields.String())


class AgreementAnswer(Schema):
    check = fields.String()
    labels = fields.Integer()
    agreed = fields.Integer()
    agreement = fields.Float(allow_none=True)
    interval = fields.List(fields.Float(), allow_none=True)
    kappa = fields.Float(allow_none=True)
    sensitivity = fields.Float(allow_none=True)
    specificity = fields.Float(allow_none=True)
    confusion = fields.Dict(metadata={"description": "Counts by the person's label, then by the check's result."})
    raw = fields.Dict(metadata={"description": "`pass_rate`, `interval` and `counts`."})
    corrected = fields.Dict(metadata={"description": "`pass_rate` and `interval`, or the `reason` for having none."})


def _scope(actor: Actor, given: JsonObject) -> Scope:
    return get_scope(actor, given["evaluation_id"], given["rule_id"])


@route("POST", "/labels", body=LabelsBody, files={"file": "A label in each row."}, answer=ImportedLabelsAnswer)
def import_labels(actor: Actor, body: JsonObject) -> labels.Imported:
    """Label cases or traces. A label replaces the item's earlier one, and never changes a result."""
    scope, file = _scope(actor, body), uploaded("file", sheet=body["sheet"], encoding=body["encoding"])
    if (file is None) == (body["labels"] is None):
        raise invalid_field("labels", "Send either labels or a file.")
    records = labels.records_from_file(file, body["field_map"]) if file else labels.records_from_request(body["labels"])
    return labels.import_labels(actor, scope, body["check"], records)


@route("GET", "/labels", query=LabelsQuery, answer=LabelAnswer)
def list_labels(actor: Actor, query: JsonObject) -> Page[JsonObject]:
    """List the labels of an evaluation, of an online rule, or of whole traces."""
    wanted = labels.select_labels(_scope(actor, query), query["check"])
    wanted = wanted.where(Label.label != Label.status) if query["disagreeing"] else wanted
    page = page_of(wanted, Label.id, after=query["after"], limit=query["limit"])
    return Page([{"id": label.id} | labels.describe_label(label) for label in page.items], page.next)


@route("DELETE", "/labels/<id:label_id>")
def delete_label(actor: Actor, label_id: int) -> None:
    """Remove a label."""
    labels.remove_label(actor, label_id)


@route("GET", "/labels/export", query=LabelExportQuery, answer=MEDIA_TYPES["jsonl"])
def export_labels(actor: Actor, query: JsonObject) -> Response:
    """Download labels as JSON Lines or CSV."""
    return download(*labels.export_labels(_scope(actor, query), query["check"], query["format"]))


@route("GET", "/agreement", query=ScopeSchema, answer=AgreementAnswer)
def get_agreement(actor: Actor, query: JsonObject) -> JsonObject:
    """Get a judge's agreement with people's labels, and its corrected pass rate."""
    scope = _scope(actor, query)
    found = agreement_of(scope, scope.check_id(query["check"]))
    confusion, raw = found.confusion, found.raw
    return {
        "check": found.check,
        "labels": confusion.total,
        "agreed": confusion.agreed,
        "agreement": confusion.agreement(),
        "interval": found.interval,
        "kappa": confusion.kappa(),
        "sensitivity": found.recall("pass"),
        "specificity": found.recall("fail"),
        "confusion": {label: {answer: confusion.cells[label, answer] for answer in ANSWERS} for label in LABELS},
        "raw": {"pass_rate": raw.pass_rate, "interval": raw.interval, "counts": raw.counts},
        "corrected": found.corrected._asdict(),
    }
