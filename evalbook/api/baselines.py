from marshmallow import Schema, fields, validate

from evalbook.accounts.access import Actor
from evalbook.api.evaluations import CaseAnswer
from evalbook.api.routing import PageQuery, route
from evalbook.evaluations.baselines import BUNDLE_PREFIX
from evalbook.evaluations.read import describe_case, get_evaluation, load_cases
from evalbook.platform.paging import Page
from evalbook.platform.serving import uploaded
from evalbook.reports.bundle_baseline import import_baseline
from evalbook.reports.comparison import page_own_changes
from evalbook.rules.refusal import invalid_field
from evalbook.rules.validation import Name, StrictSchema
from evalbook.rules.values import JsonObject
from evalbook.scorers.pairing import CHANGES

_FILES = {"file": "A report's bundle, from this or any other EvalBook."}


class NewBaseline(StrictSchema):
    pass


class BaselineAnswer(Schema):
    reference = fields.String(metadata={"description": "Give this as an evaluation's `baseline`."})
    suite_name = fields.String()
    report_digest = fields.String()


class ChangesQuery(PageQuery):
    check = Name(required=True)
    change = fields.String(load_default="broken", validate=validate.OneOf([c for c in CHANGES if c != "removed"]))


class ChangeAnswer(Schema):
    example_id = fields.String()
    change = fields.String()
    case = fields.Nested(CaseAnswer, metadata={"description": "Its first repeat that did not pass, or its first."})


@route("POST", "/baselines", body=NewBaseline, files=_FILES, answer=BaselineAnswer, status=201, once="repeatable")
def create_baseline(actor: Actor, body: JsonObject) -> JsonObject:
    """Upload a bundle to compare evaluations with.

    It must be intact. Its signer is not checked, so it is never a gate's baseline.
    """
    if (file := uploaded("file")) is None:
        raise invalid_field("file", "Send the bundle as this part.")
    baseline = import_baseline(actor, file)
    reference = f"{BUNDLE_PREFIX}{baseline.id}"
    return {"reference": reference, "suite_name": baseline.suite_name, "report_digest": baseline.report_digest}


@route("GET", "/evaluations/<id:evaluation_id>/changes", query=ChangesQuery, answer=ChangeAnswer)
def list_evaluation_changes(actor: Actor, evaluation_id: int, query: JsonObject) -> Page[JsonObject]:
    """List the examples that a check broke, fixed and so on since the evaluation's baseline."""
    evaluation, check = get_evaluation(actor, evaluation_id), query["check"]
    page, items = page_own_changes(evaluation, **query), []
    for example in page.items:
        cases = load_cases(evaluation, example.case_ids)
        case = min(cases, key=lambda case: case.results[check].status == "pass")
        items.append({"example_id": example.key, "change": example.change, "case": describe_case(evaluation, case)})
    return Page(items, page.next)
