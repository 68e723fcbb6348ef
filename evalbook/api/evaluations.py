from typing import Any

from marshmallow import Schema, fields, validate

from evalbook.accounts.access import Actor
from evalbook.api.routing import PageQuery, idempotency_key, request_digest, route
from evalbook.api.shapes import Rows, Time, UploadOptions, any_json
from evalbook.evaluations import read
from evalbook.evaluations.admission import Admission
from evalbook.evaluations.admit import admit_evaluation, funded
from evalbook.evaluations.baselines import BUNDLE_PREFIX, with_baseline
from evalbook.evaluations.batches import OutputBatch, batch_from_request, batch_from_table
from evalbook.evaluations.dispatch import cancel_evaluation
from evalbook.evaluations.models import OUTCOMES, Evaluation
from evalbook.evaluations.schemas import AdmissionSchema, BaselineReference
from evalbook.evaluations.submit import submit_outputs
from evalbook.files.fields import OUTPUT_FIELDS, FieldMapField
from evalbook.files.read import read_table
from evalbook.platform.paging import Page, page_of
from evalbook.platform.serving import uploaded
from evalbook.rules.evidence import STATUSES
from evalbook.rules.refusal import invalid_field
from evalbook.rules.validation import Name, Whole
from evalbook.rules.values import JsonObject
from evalbook.suites.read import get_suite_version
from evalbook.suites.schemas import VersionReference

_FILES = {"file": "Instead of `outputs`: a file of them, joined to the examples by id or by order."}


class SubmittedOutput(Schema):
    example_id = fields.String(required=True)
    repeat = fields.Integer(metadata={"description": "Counts from 1, the default."})
    output = any_json()
    trace_id = fields.String(metadata={"description": "Instead of `output`: read it from this trace."})
    error = fields.String(metadata={"description": "Instead of `output`: why there is none. Its results are errors."})
    output_metadata = any_json()
    latency_ms = fields.Float(allow_none=True)
    usage = any_json()
    cost_usd = fields.Float(allow_none=True)


class NewOutputs(UploadOptions):
    outputs = Rows(SubmittedOutput, load_default=None)
    more = fields.Boolean(load_default=False, metadata={"description": "True if another batch follows."})
    field_map = FieldMapField(OUTPUT_FIELDS, data_key="fields", load_default=dict)


class AnyBaseline(BaselineReference):
    def _deserialize(self, value: Any, *arguments: Any, **options: Any) -> int | str:
        if isinstance(value, str) and value.startswith(BUNDLE_PREFIX):
            return f"{BUNDLE_PREFIX}{Whole().deserialize(value.removeprefix(BUNDLE_PREFIX))}"
        return super()._deserialize(value, *arguments, **options)


class NewEvaluation(AdmissionSchema, NewOutputs):
    suite = fields.Nested(VersionReference, required=True)
    baseline = AnyBaseline(
        load_default=None,
        metadata={
            "description": "An evaluation's id, `label:NAME` for the suite's latest completed one, "
            "or the `reference` of an uploaded bundle."
        },
    )
    binding_id = Whole(load_default=None)
    budget_usd = fields.Float(load_default=None, metadata={"description": "The most that its judges may cost."})
    trace_ids = fields.List(Name(), load_default=None)


class Progress(Schema):
    done = fields.Integer()
    total = fields.Integer()
    passed = fields.Integer()
    failed = fields.Integer()
    undecided = fields.Integer()


class PinnedSuite(Schema):
    id = fields.Integer(attribute="suite_id")
    version = fields.Integer(attribute="number")
    name = fields.String(attribute="suite.name")


class Inline(fields.Nested):
    """A nested object made from the parent's own attributes."""

    def get_value(self, obj: object, *_: object, **__: object) -> object:
        return obj


class EvaluationAnswer(Schema):
    id = fields.Integer()
    project_id = fields.Integer()
    status = fields.String()
    mode = fields.String()
    execution_mode = fields.String()
    verdict = fields.String(allow_none=True)
    progress = Inline(Progress)
    suite = fields.Nested(PinnedSuite, attribute="suite_version")
    subject = fields.Dict()
    subject_digest = fields.String()
    repeats = fields.Integer()
    label = fields.String(allow_none=True)
    baseline_id = fields.Integer(allow_none=True)
    accepts_outputs = fields.Boolean()
    ending_reason = fields.String(allow_none=True)
    notes = fields.List(fields.String())
    deadline = Time()
    created_at = Time()
    finished_at = Time(allow_none=True)


class ResultAnswer(Schema):
    check = fields.String()
    status = fields.String()
    score = fields.Float(allow_none=True)
    assurance = fields.String()
    reason = fields.String(allow_none=True)
    detail = any_json()


class CaseAnswer(SubmittedOutput):
    class Meta:
        exclude = ("error",)

    kind = fields.String()
    state = fields.String()
    input = any_json()
    expected = any_json()
    metadata = fields.Dict()
    execution_mode = fields.String()
    results = fields.List(fields.Nested(ResultAnswer))


class EvaluationsQuery(PageQuery):
    suite_id = Whole()
    label = Name()


class CasesQuery(PageQuery):
    state = fields.String(
        validate=validate.OneOf((*OUTCOMES, "waiting")),
        metadata={"description": "Only cases that ended so, or that wait for an output."},
    )
    check = Name(metadata={"description": "Only cases with a result for this check."})
    status = fields.String(validate=validate.OneOf(STATUSES), metadata={"description": "And with this status."})


def _take_batch(body: JsonObject) -> OutputBatch | None:
    """Removes from `body` the fields that say what the outputs are."""
    file = uploaded("file", sheet=body.pop("sheet"), encoding=body.pop("encoding"))
    outputs, field_map = body.pop("outputs"), body.pop("field_map")
    if file and outputs is not None:
        raise invalid_field("outputs", "Send outputs or a file, not both.")
    if file:
        return batch_from_table(read_table(file), field_map)
    if field_map:
        raise invalid_field("fields", "This maps a file's columns, and there is no file.")
    return None if outputs is None else batch_from_request(outputs)


@route("POST", "/evaluations", body=NewEvaluation, files=_FILES, answer=EvaluationAnswer, status=202, once="own")
def create_evaluation(actor: Actor, body: JsonObject) -> Evaluation:
    """Start an evaluation.

    With no outputs it scores those in the dataset, if there are any and this is not a gate. Otherwise it
    waits for batches.
    """
    suite, key = body.pop("suite"), idempotency_key()
    version = get_suite_version(actor, suite["id"], suite["version"])
    digest, outputs, baseline = key and request_digest(), _take_batch(body), body.pop("baseline")
    budget_usd = body.pop("budget_usd")
    admission = Admission(version=version, outputs=outputs, idempotency_key=key, request_digest=digest, **body)
    return admit_evaluation(actor, with_baseline(actor, funded(actor, admission, budget_usd), baseline))


@route(
    "POST",
    "/evaluations/<id:evaluation_id>/outputs",
    body=NewOutputs,
    files=_FILES,
    answer=EvaluationAnswer,
    status=202,
    once="repeatable",
)
def add_outputs(actor: Actor, evaluation_id: int, body: JsonObject) -> Evaluation:
    """Submit a batch of outputs.

    One that was sent before, unchanged, is ignored. A conflicting, unknown or late one refuses the batch.
    """
    evaluation = read.get_evaluation(actor, evaluation_id)
    submit_outputs(actor, evaluation, _take_batch(body) or batch_from_request([]), more=body["more"])
    return evaluation


@route("POST", "/evaluations/<id:evaluation_id>/cancel", answer=EvaluationAnswer)
def cancel(actor: Actor, evaluation_id: int) -> Evaluation:
    """Cancel an evaluation. It still gets a report."""
    evaluation = read.get_evaluation(actor, evaluation_id)
    cancel_evaluation(actor, evaluation)
    return evaluation


@route("GET", "/evaluations", query=EvaluationsQuery, answer=EvaluationAnswer)
def list_evaluations(actor: Actor, query: JsonObject) -> Page[Evaluation]:
    """List evaluations, newest first."""
    after, limit = query.pop("after"), query.pop("limit")
    chosen = read.select_evaluations(actor).filter_by(**query)
    return page_of(chosen, Evaluation.id, after=after, limit=limit, newest_first=True)


@route("GET", "/evaluations/<id:evaluation_id>", answer=EvaluationAnswer)
def get_evaluation(actor: Actor, evaluation_id: int) -> Evaluation:
    """Get an evaluation's status, progress and verdict."""
    return read.get_evaluation(actor, evaluation_id)


@route("GET", "/evaluations/<id:evaluation_id>/cases", query=CasesQuery, answer=CaseAnswer)
def list_cases(actor: Actor, evaluation_id: int, query: JsonObject) -> Page[JsonObject]:
    """List an evaluation's cases with their outputs and results."""
    evaluation = read.get_evaluation(actor, evaluation_id)
    page = read.page_cases(evaluation, **query)
    return Page([read.describe_case(evaluation, case) for case in page.items], page.next)
