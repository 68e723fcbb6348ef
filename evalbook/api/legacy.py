from marshmallow import Schema, fields

from evalbook.accounts.access import Actor
from evalbook.api.routing import PageQuery, route
from evalbook.api.shapes import Time, UploadOptions, any_json
from evalbook.impact.legacy import Imported, count_results, import_legacy, remove_scorer, select_results
from evalbook.impact.models import LEGACY_ASSURANCE, LegacyResult, LegacyScorer
from evalbook.impact.shadow import DECIDED, Disagreement, compare_in_shadow
from evalbook.platform.paging import Page, page_of
from evalbook.platform.serving import uploaded
from evalbook.rules.refusal import invalid_field
from evalbook.rules.values import JsonObject

_FILES = {"file": "CSV, TSV, JSONL, JSON or xlsx. Each row defines a scorer, reports a result, or does both."}


class LegacyImportAnswer(Schema):
    new_scorers = fields.Integer()
    new_results = fields.Integer()
    duplicate_results = fields.Integer()
    notes = fields.List(fields.String(), metadata={"description": "What reading the file decided."})


class _Legacy(Schema):
    assurance = fields.Constant(LEGACY_ASSURANCE)


class LegacyScorerAnswer(_Legacy):
    id = fields.Integer()
    name = fields.String()
    description = fields.String(allow_none=True)
    scale = fields.Dict()
    counts = fields.Dict(metadata={"description": "Its results by status: pass, fail and undecided."})
    created_at = Time()


class LegacyResultAnswer(_Legacy):
    id = fields.String(allow_none=True, attribute="result_id")
    subject = fields.String()
    score = any_json(metadata={"description": "On the scorer's own scale."})
    status = fields.String()
    scored_at = Time(allow_none=True)
    reason = fields.String(allow_none=True)


class ShadowAnswer(_Legacy):
    pairs = fields.Integer()
    agreement = fields.Float(allow_none=True)
    interval = fields.List(fields.Float(), allow_none=True)
    kappa = fields.Float(allow_none=True)
    matrix = fields.Dict(metadata={"description": "Subjects by the legacy status, then by the suite's verdict."})
    left_out = fields.Dict(metadata={"description": "Subjects that are not_evaluated, undecided or ambiguous."})


class DisagreementAnswer(Schema):
    subject = fields.String()
    score = any_json()
    legacy = fields.String()
    reason = fields.String(allow_none=True)
    evaluation_id = fields.Integer()
    verdict = fields.String()


@route(
    "POST",
    "/legacy/imports",
    body=UploadOptions,
    files=_FILES,
    answer=LegacyImportAnswer,
    status=201,
    once="repeatable",
)
def create_legacy_import(actor: Actor, body: JsonObject) -> Imported:
    """Import scorer definitions and past results. No gate ever counts them."""
    source = uploaded("file", **body)
    if source is None:
        raise invalid_field("file", "Send the file as this part of a multipart/form-data body.")
    return import_legacy(actor, source)


@route("GET", "/legacy/scorers", query=PageQuery, answer=LegacyScorerAnswer)
def list_legacy_scorers(actor: Actor, query: JsonObject) -> Page[JsonObject]:
    """List the imported scorers."""
    page = page_of(actor.select(LegacyScorer), LegacyScorer.id, **query)
    counts, dump = count_results(actor, page.items), LegacyScorerAnswer().dump
    return Page([dump(scorer) | {"counts": counts[scorer.name]} for scorer in page.items], page.next)


@route("DELETE", "/legacy/scorers/<id:scorer_id>", role="admin")
def delete_legacy_scorer(actor: Actor, scorer_id: int) -> None:
    """Remove an imported scorer and its results."""
    remove_scorer(actor, scorer_id)


@route("GET", "/legacy/scorers/<id:scorer_id>/results", query=PageQuery, answer=LegacyResultAnswer)
def list_legacy_results(actor: Actor, scorer_id: int, query: JsonObject) -> Page[LegacyResult]:
    """List an imported scorer's results."""
    return page_of(select_results(actor, actor.get(LegacyScorer, scorer_id)), LegacyResult.id, **query)


@route("GET", "/legacy/scorers/<id:scorer_id>/shadow/<id:suite_id>", answer=ShadowAnswer)
def get_shadow_comparison(actor: Actor, scorer_id: int, suite_id: int) -> JsonObject:
    """Compare an imported scorer with a suite, on the subjects that both have judged."""
    shadow = compare_in_shadow(actor, actor.get(LegacyScorer, scorer_id), suite_id)
    confusion = shadow.confusion
    return {
        "assurance": LEGACY_ASSURANCE,
        "pairs": confusion.total,
        "agreement": confusion.agreement(),
        "interval": shadow.interval,
        "kappa": confusion.kappa(),
        "matrix": {legacy: {verdict: confusion.cells[legacy, verdict] for verdict in DECIDED} for legacy in DECIDED},
        "left_out": shadow.left_out,
    }


@route(
    "GET",
    "/legacy/scorers/<id:scorer_id>/shadow/<id:suite_id>/disagreements",
    query=PageQuery,
    answer=DisagreementAnswer,
)
def list_shadow_disagreements(actor: Actor, scorer_id: int, suite_id: int, query: JsonObject) -> Page[Disagreement]:
    """List the subjects that one passed and the other failed."""
    return compare_in_shadow(actor, actor.get(LegacyScorer, scorer_id), suite_id).page(**query)
