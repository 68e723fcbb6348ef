from marshmallow import Schema, ValidationError, fields, pre_load

from evalbook.accounts.access import Actor
from evalbook.api.routing import PageQuery, route
from evalbook.api.shapes import Time
from evalbook.impact.funnel import API_SOURCE, FIGURES, Scope, funnel, select_cards
from evalbook.impact.meaning import KINDS
from evalbook.impact.models import Card, Outcome
from evalbook.impact.prediction import FATES, Record, predictions
from evalbook.impact.read import figures_of, select_outcomes
from evalbook.impact.record import record_outcomes
from evalbook.impact.schemas import (
    MAX_OUTCOMES_AT_ONCE,
    CardsQuery,
    OutcomeSchema,
    OutcomesQuery,
    ScopeQuery,
    WindowSchema,
)
from evalbook.impact.window import set_window, window_of
from evalbook.platform.paging import Page, page_of
from evalbook.rules.validation import StrictSchema
from evalbook.rules.values import Json, JsonObject


class NewOutcomes(StrictSchema):
    outcomes = fields.List(fields.Nested(OutcomeSchema), required=True)

    @pre_load
    def _refuse_too_many(self, body: Json, **_: Json) -> Json:
        outcomes = body.get("outcomes") if isinstance(body, dict) else None
        if isinstance(outcomes, list) and len(outcomes) > MAX_OUTCOMES_AT_ONCE:
            raise ValidationError(f"Send at most {MAX_OUTCOMES_AT_ONCE:,} at once.", "outcomes")
        return body


class OutcomesReceipt(Schema):
    accepted = fields.Integer()
    duplicates = fields.Integer()
    unknown_kinds = fields.List(fields.String(), metadata={"description": "Kept, and counted for nothing."})


class _FromSource(Schema):
    source = fields.Function(lambda row: row.origin_key or API_SOURCE, metadata={"type": "string"})
    factory_id = fields.String(allow_none=True)
    card_id = fields.String(allow_none=True)


class StoredOutcome(_FromSource):
    id = fields.String(attribute="outcome_id")
    kind = fields.String()
    occurred_at = Time()
    commit_sha = fields.String(allow_none=True)
    withdraws = fields.String(allow_none=True)
    note = fields.String(allow_none=True)
    withdrawn = fields.Boolean()
    sent_by = fields.String()
    received_at = Time()


class CardAnswer(_FromSource):
    id = fields.Integer()
    overrides = fields.Integer()
    figures = fields.List(fields.String(), metadata={"description": f"Those that it counts in: {', '.join(FIGURES)}."})


class Funnel(Schema.from_dict({name: fields.Integer() for name in ("window_days", "cards", *FIGURES)})):  # type: ignore[misc]
    available = fields.Boolean()
    reason = fields.String(metadata={"description": "Instead of the figures, where they are not available."})


class GateRecord(Schema.from_dict({fate: fields.Integer() for fate in FATES})):  # type: ignore[misc]
    harm_rate = fields.Float(allow_none=True)
    interval = fields.List(fields.Float(), allow_none=True)


class GatePrediction(Schema):
    suite_id = fields.Integer()
    suite_name = fields.String()
    passed = fields.Nested(GateRecord)
    not_passed = fields.Nested(GateRecord)
    conclusion = fields.String(
        metadata={"description": "predicts, misleads, no_clear_difference or nothing_to_compare."}
    )


class GatePredictions(Schema):
    suites = fields.List(fields.Nested(GatePrediction))


class OutcomesPageQuery(PageQuery, OutcomesQuery):
    pass


class CardsPageQuery(PageQuery, CardsQuery):
    pass


@route("POST", "/outcomes", body=NewOutcomes, answer=OutcomesReceipt, status=201, once="repeatable")
def create_outcomes(actor: Actor, body: JsonObject) -> JsonObject:
    """Record what became of finished work. An id that was seen before is ignored."""
    outcomes = body["outcomes"]
    accepted, unknown = record_outcomes(actor, outcomes), {outcome["kind"] for outcome in outcomes} - set(KINDS)
    return {"accepted": accepted, "duplicates": len(outcomes) - accepted, "unknown_kinds": sorted(unknown)}


@route("GET", "/outcomes", query=OutcomesPageQuery, answer=StoredOutcome)
def list_outcomes(actor: Actor, query: JsonObject) -> Page[Outcome]:
    """List outcomes, in the order of their arrival."""
    outcomes = select_outcomes(Scope.from_query(actor, query), card_id=query["card_id"], kind=query["kind"])
    return page_of(outcomes, Outcome.id, after=query["after"], limit=query["limit"])


@route("GET", "/impact", query=ScopeQuery, answer=Funnel)
def get_funnel(actor: Actor, query: JsonObject) -> JsonObject:
    """Count the cards that are declared done, accepted, deployed and an observed success."""
    return funnel(Scope.from_query(actor, query))


@route("GET", "/impact/cards", query=CardsPageQuery, answer=CardAnswer)
def list_cards(actor: Actor, query: JsonObject) -> Page[JsonObject]:
    """List the cards behind a figure."""
    window = window_of(actor)
    cards = select_cards(Scope.from_query(actor, query), window, query["figure"])
    page = page_of(cards, Card.id, after=query["after"], limit=query["limit"])
    figures, dump = figures_of(page.items, window), CardAnswer().dump
    return Page([dump(card) | {"figures": figures[card.id]} for card in page.items], page.next)


@route("GET", "/impact/gates", query=ScopeQuery, answer=GatePredictions)
def get_gate_predictions(actor: Actor, query: JsonObject) -> JsonObject:
    """For each suite, how many of the changes that it passed were later reverted or caused an issue."""
    suites = [
        {"suite_id": found.suite_id, "suite_name": found.suite_name, "conclusion": found.conclusion}
        | {"passed": _describe(found.passed), "not_passed": _describe(found.not_passed)}
        for found in predictions(Scope.from_query(actor, query), window_of(actor))
    ]
    return {"suites": suites}


def _describe(record: Record) -> JsonObject:
    return {fate: record.counts[fate] for fate in FATES} | {"harm_rate": record.rate, "interval": record.interval}


@route("GET", "/impact/settings", answer=WindowSchema)
def get_impact_settings(actor: Actor) -> JsonObject:
    """Read the project's window."""
    return {"window_days": window_of(actor).days}


@route("PUT", "/impact/settings", role="admin", body=WindowSchema, answer=WindowSchema)
def update_impact_settings(actor: Actor, body: JsonObject) -> JsonObject:
    """Set the project's window. It applies to past deploys too."""
    set_window(actor, **body)
    return body
