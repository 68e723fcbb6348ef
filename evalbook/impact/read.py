"""The events behind the figures."""

from collections import defaultdict
from collections.abc import Sequence

from sqlalchemy import Select, func, select

from evalbook.accounts.access import Actor
from evalbook.impact.funnel import Scope, figures
from evalbook.impact.meaning import card_key, position_of
from evalbook.impact.models import SAME_CARD, Card, CardVerdict, Outcome
from evalbook.impact.window import Window
from evalbook.platform.bulk import fetch_rows
from evalbook.platform.database import db

_MOST_FACTORIES = 200


def select_outcomes(scope: Scope, *, card_id: str | None = None, kind: str | None = None) -> Select[Outcome]:
    wanted = {"card_id": card_id and card_key(card_id), "kind": kind}
    return select(Outcome).where(*scope.of(Outcome)).filter_by(**{name: v for name, v in wanted.items() if v})


def histories(actor: Actor, cards: Sequence[Card]) -> dict[int, list[Outcome]]:
    """By each card's row id: its outcomes, in the order that gives them their meaning."""
    query = actor.select(Outcome).where(
        Outcome.origin_key.in_({card.origin_key for card in cards}), Outcome.card_id.in_([c.card_id for c in cards])
    )
    found = defaultdict(list)
    for outcome in sorted(db.session.scalars(query), key=lambda o: position_of(o.occurred_us, o.kind, o.outcome_id)):
        found[outcome.origin_key, outcome.card_id].append(outcome)
    return {card.id: found[card.origin_key, card.card_id] for card in cards}


def figures_of(cards: Sequence[Card], window: Window) -> dict[int, list[str]]:
    """By each card's row id: the figures that it counts in."""
    every = figures(window)
    query = select(Card.id, *(figure.holds for figure in every.values())).where(Card.id.in_([c.id for c in cards]))
    return {row[0]: [name for name, holds in zip(every, row[1:], strict=True) if holds] for row in fetch_rows(query)}


def withdrawals_of(card: Card, history: Sequence[Outcome]) -> Sequence[Outcome]:
    """Those that name one of the card's outcomes but not the card, and so are not in its history."""
    query = select(Outcome).filter_by(project_id=card.project_id, origin_key=card.origin_key)
    named = Outcome.withdraws.in_([outcome.outcome_id for outcome in history])
    elsewhere = Outcome.card_id.is_distinct_from(card.card_id)
    return db.session.scalars(query.where(Outcome.withdraws.is_not(None), named, elsewhere)).all()


def gate_evaluation_ids(card: Card) -> Select[int]:
    same_card = {"project_id": card.project_id, "origin_key": card.origin_key, "card_id": card.card_id}
    return select(CardVerdict.evaluation_id).filter_by(**same_card)


def factories_of(scope: Scope) -> Sequence[str | None]:
    query = select(Card.factory_id).where(*scope.of_source(Card), Card.factory_id.is_not(None)).distinct()
    return db.session.scalars(query.order_by(Card.factory_id).limit(_MOST_FACTORIES)).all()


def card_rows_of(actor: Actor, outcomes: Sequence[Outcome]) -> dict[tuple[str, str], int]:
    """Row ids, by origin and card id."""
    query = select(Card.origin_key, Card.card_id, Card.id).filter_by(project_id=actor.project_id)
    origins, cards = {outcome.origin_key for outcome in outcomes}, {outcome.card_id for outcome in outcomes}
    rows = fetch_rows(query.where(Card.origin_key.in_(origins), Card.card_id.in_(cards - {None})))
    return {(origin_key, card_id): row_id for origin_key, card_id, row_id in rows}


def count_of(cards: Select[Card]) -> int:
    return db.session.scalar(cards.with_only_columns(func.count(Card.id))) or 0


def card_of_gate(evaluation_id: int) -> Card | None:
    """The card that a gate's subject names, once an outcome has told of it."""
    query = select(Card).join(CardVerdict, SAME_CARD).where(CardVerdict.evaluation_id == evaluation_id)
    return db.session.scalar(query)
