"""The review queue, and judges' agreement with its labels."""

from typing import Any

from flask import flash, render_template, request
from flask.typing import ResponseReturnValue
from marshmallow import fields, validate

from evalbook.accounts.access import Actor
from evalbook.evaluations.models import ENDINGS, Evaluation
from evalbook.platform.database import db
from evalbook.platform.paging import page_of
from evalbook.platform.serving import download
from evalbook.review import labels
from evalbook.review.agreement import agreement_of, labelled_agreements, labelled_judges, select_disagreements
from evalbook.review.models import Label, OnlineRule
from evalbook.review.queue import next_item
from evalbook.review.schemas import LABELS, MAX_NOTE_CHARACTERS, ScopeSchema
from evalbook.review.scopes import OVERALL, EvaluationScope, Scope, get_scope, scope_with_key
from evalbook.rules.refusal import Refusal
from evalbook.rules.validation import StrictSchema, Whole
from evalbook.rules.values import decode
from evalbook.scorers.builtin.judge import RUBRICS
from evalbook.traces.models import Trace
from evalbook.web.filters import counted
from evalbook.web.forms import chosen_file, load_form, load_query, page_after
from evalbook.web.shell import Link, current_actor, project_blueprint, see_other

blueprint = project_blueprint("review")
NAVIGATION = [Link("main", 70, "Review", "review.index")]


class _Answer(StrictSchema):
    item = Whole(required=True)
    label = fields.String(required=True, validate=validate.OneOf(LABELS))
    note = fields.String(load_default=None, validate=validate.Length(max=MAX_NOTE_CHARACTERS))


class _Answered(StrictSchema):
    answered = Whole(load_default=None)


@blueprint.app_template_global()
def agreements_of_evaluation(evaluation: Evaluation) -> list[Any]:
    return labelled_agreements(EvaluationScope(evaluation))


@blueprint.app_template_global()
def label_of_trace(actor: Actor, trace_row_id: int) -> Label | None:
    return db.session.scalar(labels.select_labels(Scope(actor.project_id), OVERALL).filter_by(item_id=trace_row_id))


def _asked() -> tuple[Scope, str]:
    query = load_query(ScopeSchema)
    scope = get_scope(current_actor(), query["evaluation_id"], query["rule_id"])
    return scope, scope.check_id(query["check"] or scope.check_ids[0])


def _go(endpoint: str, scope: Scope, check_id: str, **more: Any) -> ResponseReturnValue:
    return see_other(endpoint, **scope.query, check=check_id, **more)


@blueprint.get("/review")
def index() -> ResponseReturnValue:
    actor = current_actor()
    ended = actor.select(Evaluation).where(Evaluation.status.in_(ENDINGS))
    return render_template(
        "review/index.html",
        judges=labelled_judges(actor),
        evaluations=page_of(ended, Evaluation.id, after=page_after(), limit=12, newest_first=True),
        rules=db.session.scalars(actor.select(OnlineRule).order_by(OnlineRule.name)).all(),
    )


@blueprint.get("/review/queue")
def queue() -> ResponseReturnValue:
    (scope, check_id), answered = _asked(), load_query(_Answered)["answered"]
    item, left = next_item(scope, check_id, page_after())
    # Only an item that has a label may have its result shown.
    last = answered and db.session.scalar(labels.select_labels(scope, check_id).filter_by(item_id=answered))
    return render_template(
        "review/queue.html",
        scope=scope,
        check_id=check_id,
        item=item,
        left=left,
        last=last,
        rubrics=RUBRICS,
        most_note=MAX_NOTE_CHARACTERS,
    )


@blueprint.post("/review/queue")
def answer() -> ResponseReturnValue:
    (scope, check_id), form = _asked(), load_form(_Answer)
    labels.give_label(current_actor(), scope, check_id, form["item"], form["label"], form["note"], "queue")
    return _go(".queue", scope, check_id, after=page_after(), answered=form["item"])


@blueprint.post("/review/labels/<id:label_id>/remove")
def remove(label_id: int) -> ResponseReturnValue:
    scope, check_id = _asked()
    labels.remove_label(current_actor(), label_id)
    return _go(".queue", scope, check_id, after=page_after())


@blueprint.post("/review/traces")
def label_trace() -> ResponseReturnValue:
    actor, form = current_actor(), load_form(_Answer)
    labels.give_label(actor, Scope(actor.project_id), OVERALL, form["item"], form["label"], form["note"], "trace")
    return see_other("traces.show", trace_id=db.session.get_one(Trace, form["item"]).trace_id, _anchor="review")


@blueprint.get("/review/labels")
def agreement(refusal: Refusal | None = None) -> ResponseReturnValue:
    actor, (scope, check_id) = current_actor(), _asked()
    found = agreement_of(scope, check_id) if scope.checks else None
    shows_all = not found or "all" in request.args
    listed = (
        select_disagreements(actor.project_id, found.judge)
        if found and not shows_all
        else labels.select_labels(scope, check_id)
    )
    page = page_of(listed, Label.id, after=page_after(), limit=20, newest_first=True)
    scopes = {key: scope_with_key(actor, key) for key in {label.scope for label in page.items}}
    html = render_template(
        "review/labels.html",
        scope=scope,
        check_id=check_id,
        found=found,
        shows_all=shows_all,
        page=page,
        rows=[(label, scopes[label.scope], decode(label.note_json)) for label in page.items],
        refusal=refusal,
    )
    return html, refusal.status if refusal else 200


@blueprint.post("/review/labels")
def import_file() -> ResponseReturnValue:
    scope, check_id = _asked()
    try:
        imported = labels.import_labels(current_actor(), scope, check_id, labels.records_from_file(chosen_file(), {}))
    except Refusal as refusal:
        return agreement(refusal)
    skipped = [f"Skipped {counted(imported.skipped, 'row')} with no label."] if imported.skipped else []
    flash(" ".join([f"Imported {counted(imported.labels, 'label')}.", *skipped, *imported.notes[:3]]))
    return _go(".agreement", scope, check_id)


@blueprint.get("/review/labels.<any(csv, jsonl):file_format>")
def export(file_format: str) -> ResponseReturnValue:
    return download(*labels.export_labels(*_asked(), file_format))
