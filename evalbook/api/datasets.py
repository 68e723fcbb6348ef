from typing import Any

from flask import Response
from marshmallow import Schema, ValidationError, fields

from evalbook.accounts.access import Actor
from evalbook.api.routing import PageQuery, route
from evalbook.api.shapes import NamedPageQuery, Rows, Time, UploadOptions, any_json
from evalbook.datasets.edit import edit_dataset
from evalbook.datasets.export import export_dataset
from evalbook.datasets.models import Dataset, DatasetVersion
from evalbook.datasets.publish import example_records, publish_dataset
from evalbook.datasets.read import get_dataset_version, page_datasets, page_examples, page_versions
from evalbook.datasets.rows import EXAMPLE_KEYS
from evalbook.datasets.schemas import ALIGNED_PARTS, ExportQuery, SearchQuery, VersionQuery
from evalbook.files.fields import EXAMPLE_FIELDS, FieldMapField
from evalbook.files.read import read_table
from evalbook.files.records import Records
from evalbook.files.text import read_aligned
from evalbook.platform.paging import Page
from evalbook.platform.serving import download, uploaded
from evalbook.rules.refusal import invalid_field
from evalbook.rules.validation import Name, StrictSchema, text_id
from evalbook.rules.values import JsonObject
from evalbook.scorers.check_schema import ExampleCheckSchema

_FILES = {"file": "CSV, TSV, JSONL, JSON, xlsx, or text with an input on each line."} | dict.fromkeys(
    ALIGNED_PARTS, "Instead of `file`: a text file with this field's value on each line."
)


class Example(Schema):
    id = fields.String(metadata={"description": "By default, the row's number from 1."})
    input = any_json()
    expected = any_json()
    metadata = fields.Dict()
    checks = fields.List(fields.Nested(ExampleCheckSchema))


class StoredExample(Example):
    outputs = fields.List(fields.Dict(), metadata={"description": "`{repeat, output}`, if its file had any."})


class NewDataset(UploadOptions):
    name = Name(required=True)
    examples = Rows(Example, load_default=None)
    field_map = FieldMapField(EXAMPLE_FIELDS, data_key="fields", load_default=dict)


class DatasetAnswer(Schema):
    id = fields.Integer(attribute="dataset_id")
    name = fields.String(attribute="dataset.name")
    version = fields.Integer(attribute="number")
    examples = fields.Integer(attribute="example_count")
    outputs = fields.Integer(attribute="output_count")
    digest = fields.String()
    created_at = Time()


class SavedDataset(DatasetAnswer):
    notes = fields.List(fields.String(), metadata={"description": "What reading the file decided."})


class ExamplesQuery(PageQuery, SearchQuery):
    pass


class ExampleId(fields.String):
    def _deserialize(self, value: Any, *_: Any, **__: Any) -> str:
        try:
            return text_id(value)
        except ValueError as error:
            raise ValidationError(f"Cannot be an id: {error}.") from None


class AddedExample(StrictSchema):
    id = ExampleId()
    input = any_json()
    expected = any_json()
    metadata = fields.Dict()
    checks = Rows(ExampleCheckSchema)


class ChangedExample(AddedExample):
    id = ExampleId(required=True)


class Edit(VersionQuery):
    add = fields.List(fields.Nested(AddedExample), load_default=list)
    change = fields.List(fields.Nested(ChangedExample), load_default=list)
    remove = fields.List(ExampleId(), load_default=list)
    note = Name(load_default="Edited through the API")


def _records(body: JsonObject) -> Records:
    file = uploaded("file", sheet=body["sheet"], encoding=body["encoding"])
    aligned = {part: source for part in ALIGNED_PARTS if (source := uploaded(part, encoding=body["encoding"]))}
    if [body["examples"] is not None, bool(file), bool(aligned)].count(True) != 1:
        raise invalid_field("examples", "Send exactly one of: examples, a file, or line-aligned files.")
    if body["examples"] is not None:
        if body["field_map"]:
            raise invalid_field("fields", "This maps a file's columns. Examples name their own fields.")
        return Records.from_request("examples", body["examples"], EXAMPLE_KEYS)
    return example_records(read_table(file) if file else read_aligned(aligned), body["field_map"])


@route("POST", "/datasets", body=NewDataset, files=_FILES, answer=SavedDataset, status=201, once="repeatable")
def create_dataset(actor: Actor, body: JsonObject) -> JsonObject:
    """Create a dataset, or add a version to the one with this name.

    Content that the dataset already has gives that version again.
    """
    records = _records(body)
    return {**DatasetAnswer().dump(publish_dataset(actor, body["name"], records)), "notes": records.notes}


@route("GET", "/datasets", query=NamedPageQuery, answer=DatasetAnswer)
def list_datasets(actor: Actor, query: JsonObject) -> Page[DatasetVersion]:
    """List the datasets, each as its latest version."""
    return page_datasets(actor, **query)


@route("GET", "/datasets/<id:dataset_id>", query=VersionQuery, answer=DatasetAnswer)
def get_dataset(actor: Actor, dataset_id: int, query: JsonObject) -> DatasetVersion:
    """Get one version of a dataset."""
    return get_dataset_version(actor, dataset_id, query["version"])


@route("GET", "/datasets/<id:dataset_id>/examples", query=ExamplesQuery, answer=StoredExample)
def list_examples(actor: Actor, dataset_id: int, query: JsonObject) -> Page[JsonObject]:
    """List a dataset version's examples."""
    return page_examples(get_dataset_version(actor, dataset_id, query.pop("version")), **query)


@route("GET", "/datasets/<id:dataset_id>/versions", query=PageQuery, answer=DatasetAnswer)
def list_dataset_versions(actor: Actor, dataset_id: int, query: JsonObject) -> Page[DatasetVersion]:
    """List a dataset's versions, newest first."""
    return page_versions(actor.get(Dataset, dataset_id), **query)


@route("POST", "/datasets/<id:dataset_id>/versions", body=Edit, answer=DatasetAnswer, status=201, once="repeatable")
def edit_examples(actor: Actor, dataset_id: int, body: JsonObject) -> DatasetVersion:
    """Add, change or remove examples, which makes a new version.

    A change replaces only the fields that it gives. If `version` is not the latest, the answer is 409 EDIT_CONFLICT.
    """
    version = get_dataset_version(actor, dataset_id, body["version"])
    changed = {example["id"]: example for example in body["change"]} | dict.fromkeys(body["remove"])
    if len(changed) < len(body["change"]) + len(body["remove"]):
        raise invalid_field("change", "An example may be changed or removed only once in a request.")
    if not changed and not body["add"]:
        raise invalid_field("add", "Send at least one example in add, change or remove.")
    return edit_dataset(actor, version, changed=changed, added=body["add"], note=body["note"])


@route("GET", "/datasets/<id:dataset_id>/export", query=ExportQuery, answer="application/jsonl")
def download_dataset(actor: Actor, dataset_id: int, query: JsonObject) -> Response:
    """Download a dataset version as JSONL or CSV. Either imports back as the same examples."""
    return download(*export_dataset(get_dataset_version(actor, dataset_id, query["version"]), query["format"]))
