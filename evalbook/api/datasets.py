from marshmallow import Schema, fields

from evalbook.accounts.access import Actor
from evalbook.api.routing import PageQuery, route
from evalbook.api.shapes import NamedPageQuery, Rows, Time, UploadOptions, any_json
from evalbook.datasets.models import Dataset, DatasetVersion
from evalbook.datasets.publish import example_records, publish_dataset
from evalbook.datasets.read import get_dataset_version, page_examples
from evalbook.datasets.rows import EXAMPLE_KEYS
from evalbook.files.fields import EXAMPLE_FIELDS, FieldMapField
from evalbook.files.read import read_aligned, read_table
from evalbook.files.records import Records
from evalbook.platform.paging import Page, page_of
from evalbook.platform.serving import uploaded
from evalbook.rules.refusal import invalid_field
from evalbook.rules.validation import Name, StrictSchema, Whole
from evalbook.rules.values import JsonObject
from evalbook.scorers.check_schema import ExampleCheckSchema

_ALIGNED_PARTS = ("id", "input", "expected", "output")
_FILES = {"file": "CSV, TSV, JSONL, JSON or xlsx."} | dict.fromkeys(
    _ALIGNED_PARTS, "Instead of `file`: a text file with this field's value on each line."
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


class VersionQuery(StrictSchema):
    version = Whole(load_default=None, metadata={"description": "By default, the latest."})


class ExamplesQuery(PageQuery, VersionQuery):
    pass


def _records(body: JsonObject) -> Records:
    file = uploaded("file", sheet=body["sheet"], encoding=body["encoding"])
    aligned = {part: source for part in _ALIGNED_PARTS if (source := uploaded(part, encoding=body["encoding"]))}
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
    name = query.pop("name")
    latest = actor.select(DatasetVersion).join(Dataset).where(DatasetVersion.number == Dataset.latest_number)
    return page_of(latest.where(Dataset.name == name) if name else latest, DatasetVersion.dataset_id, **query)  # type: ignore[arg-type]


@route("GET", "/datasets/<id:dataset_id>", query=VersionQuery, answer=DatasetAnswer)
def get_dataset(actor: Actor, dataset_id: int, query: JsonObject) -> DatasetVersion:
    """Get one version of a dataset."""
    return get_dataset_version(actor, dataset_id, query["version"])


@route("GET", "/datasets/<id:dataset_id>/examples", query=ExamplesQuery, answer=StoredExample)
def list_examples(actor: Actor, dataset_id: int, query: JsonObject) -> Page[JsonObject]:
    """List a dataset version's examples."""
    return page_examples(get_dataset_version(actor, dataset_id, query.pop("version")), **query)
