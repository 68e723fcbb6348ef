"""Impact: the funnel, whether gates foresee it, and the cards and events behind each figure."""

from datetime import UTC, date, datetime, time

from flask import flash, render_template
from flask.typing import ResponseReturnValue
from marshmallow import fields, validate

from evalbook.evaluations.models import Evaluation
from evalbook.impact import read
from evalbook.impact.funnel import API_SOURCE, PERIOD_DAYS, Scope, funnel, select_cards, timeline
from evalbook.impact.meaning import DAY_US, KINDS, as_microseconds, as_moment
from evalbook.impact.models import Card, Outcome
from evalbook.impact.prediction import FATES, predictions, select_gated_cards
from evalbook.impact.schemas import CardsQuery, OutcomesQuery, ScopeQuery, WindowSchema
from evalbook.impact.window import set_window, window_of
from evalbook.peers.models import PeerLink
from evalbook.platform.database import db
from evalbook.platform.paging import page_of
from evalbook.reports.listing import select_listed_evaluations
from evalbook.rules.refusal import Refusal
from evalbook.rules.validation import Whole
from evalbook.suites.models import Suite
from evalbook.web.forms import load_form, load_query, page_after
from evalbook.web.shell import Link, current_actor, project_blueprint, see_other

blueprint = project_blueprint("impact")
blueprint.add_app_template_filter(as_moment)
blueprint.add_app_template_global(read.card_of_gate)
NAVIGATION = [Link("main", 80, "Impact", "impact.index")]


class _FunnelQuery(ScopeQuery):
    period = fields.String(validate=validate.OneOf(PERIOD_DAYS), load_default="week")


class _CardsQuery(CardsQuery, _FunnelQuery):
    start = fields.Date(load_default=None)
    suite_id = Whole(load_default=None)
    passed = fields.Boolean(load_default=True)
    fate = fields.String(validate=validate.OneOf(FATES), load_default=None)


def _sources() -> dict[str, str]:
    links = db.session.scalars(current_actor().select(PeerLink).order_by(PeerLink.id))
    return {API_SOURCE: "API keys"} | {
        link.origin_key: link.name + (" (revoked)" if link.revoked_at else "") for link in links
    }


@blueprint.get("/impact")
def index(refusal: Refusal | None = None) -> str:
    actor, wanted = current_actor(), load_query(_FunnelQuery)
    scope, window = Scope.from_query(actor, wanted), window_of(actor)
    return render_template(
        "impact/index.html",
        scope=scope,
        window=window,
        period=wanted["period"],
        funnel=funnel(scope, window),
        timeline=timeline(scope, window, wanted["period"]),
        predictions=predictions(scope, window),
        sources=_sources(),
        factories=[(factory, f"Factory {factory}") for factory in read.factories_of(scope)],
        refusal=refusal,
    )


@blueprint.post("/impact")
def change_window() -> ResponseReturnValue:
    current_actor().require("admin", "change the window")
    try:
        set_window(current_actor(), **load_form(WindowSchema))
    except Refusal as refusal:
        return index(refusal), refusal.status
    flash("The window is saved. It applies to past deploys too.")
    return see_other(".index")


@blueprint.get("/impact/cards")
def cards() -> ResponseReturnValue:
    actor, wanted = current_actor(), load_query(_CardsQuery)
    scope, window = Scope.from_query(actor, wanted), window_of(actor)
    suite = wanted["suite_id"] and actor.get(Suite, wanted["suite_id"])
    if suite:
        query = select_gated_cards(scope, window, suite.id, wanted["passed"], wanted["fate"])
    else:
        period_us = wanted["start"] and _period_us(wanted["start"], wanted["period"])
        query = select_cards(scope, window, wanted["figure"], period_us)
    page = page_of(query, Card.id, after=page_after(), newest_first=True)
    return render_template(
        "impact/cards.html",
        page=page,
        total=read.count_of(query),
        wanted=wanted,
        suite=suite,
        histories=read.histories(actor, page.items),
        figures=read.figures_of(page.items, window),
        sources=_sources(),
    )


def _period_us(start: date, period: str) -> tuple[int, int]:
    start_us = as_microseconds(datetime.combine(start, time(), UTC))
    return start_us, start_us + PERIOD_DAYS[period] * DAY_US


@blueprint.get("/impact/cards/<id:card_row_id>")
def card(card_row_id: int) -> ResponseReturnValue:
    actor = current_actor()
    found, window = actor.get(Card, card_row_id), window_of(actor)
    history = read.histories(actor, [found])[found.id]
    gates = select_listed_evaluations(actor).where(Evaluation.id.in_(read.gate_evaluation_ids(found)))
    return render_template(
        "impact/card.html",
        card=found,
        window=window,
        figures=read.figures_of([found], window)[found.id],
        outcomes=sorted([*history, *read.withdrawals_of(found, history)], key=lambda outcome: outcome.occurred_us),
        gates=page_of(gates, Evaluation.id, after=page_after(), newest_first=True),
        sources=_sources(),
    )


@blueprint.get("/impact/events")
def events() -> ResponseReturnValue:
    actor, wanted = current_actor(), load_query(OutcomesQuery)
    query = read.select_outcomes(Scope.from_query(actor, wanted), card_id=wanted["card_id"], kind=wanted["kind"])
    page = page_of(query, Outcome.id, after=page_after(), newest_first=True)
    return render_template(
        "impact/events.html",
        page=page,
        wanted=wanted,
        kinds=KINDS,
        card_rows=read.card_rows_of(actor, page.items),
        sources=_sources(),
    )
