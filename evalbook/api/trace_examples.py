from marshmallow import fields

from evalbook.accounts.access import Actor
from evalbook.api.datasets import DatasetAnswer
from evalbook.api.routing import route
from evalbook.datasets.models import DatasetVersion
from evalbook.evaluations.trace_examples import add_traces_to_dataset
from evalbook.rules.refusal import invalid_field
from evalbook.rules.validation import Name, StrictSchema, Whole, within_limits
from evalbook.rules.values import JsonObject
from evalbook.traces.spans import normal_id


class KeptTrace(StrictSchema):
    trace_id = fields.String(required=True)
    expected = fields.Raw(load_default=None, validate=within_limits)


class TraceExamples(StrictSchema):
    traces = fields.List(fields.Nested(KeptTrace), required=True)
    dataset_id = Whole(load_default=None, metadata={"description": "The dataset that gets a new version."})
    name = Name(load_default=None, metadata={"description": "Instead of `dataset_id`: the name of a new dataset."})


@route("POST", "/trace-examples", body=TraceExamples, answer=DatasetAnswer, status=201, once="repeatable")
def add_trace_examples(actor: Actor, body: JsonObject) -> DatasetVersion:
    """Keep up to 500 traces as examples of a dataset. The examples outlive the traces' retention."""
    expected = {normal_id(trace["trace_id"]): trace["expected"] for trace in body["traces"]}
    if len(expected) < len(body["traces"]):
        raise invalid_field("traces", "A trace is listed twice.", "DUPLICATE_ID")
    return add_traces_to_dataset(actor, expected, dataset_id=body["dataset_id"], name=body["name"])
