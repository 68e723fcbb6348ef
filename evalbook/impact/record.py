"""Storing outcomes once each, and deriving the cards that they touch."""

from collections import defaultdict
from collections.abc import Sequence

from sqlalchemy import ColumnElement, select, update

from evalbook.accounts.access import Actor
from evalbook.accounts.models import Project
from evalbook.impact.meaning import WITHDRAWAL, CardState, Event, as_microseconds, card_key, card_state, withdrawn_ids
from evalbook.impact.models import Card, Outcome
from evalbook.platform.bulk import chunks, execute_many, fetch_rows, insert_rows
from evalbook.platform.database import changed_rows, db, lock, transaction
from evalbook.rules.times import now
from evalbook.rules.values import JsonObject, encode_optional

_COLUMNS = (
    *("project_id", "origin_key", "outcome_id", "kind", "factory_id", "card_id", "occurred_us"),
    *("commit_sha", "withdraws", "note", "withdrawn", "sent_by", "received_us"),
)
_SAVE_CARD = (
    f"INSERT INTO {Card.__tablename__} (project_id, origin_key, card_id, {', '.join(CardState._fields)}) "
    f"VALUES (?, ?, ?{', ?' * len(CardState._fields)}) ON CONFLICT (project_id, origin_key, card_id) "
    f"DO UPDATE SET {', '.join(f'{name} = excluded.{name}' for name in CardState._fields)}"
)


def record_outcomes(actor: Actor, outcomes: Sequence[JsonObject], origin_key: str = "") -> int:
    """Store loaded OutcomeSchemas, all or none, and count the new ones. The first to bring an id keeps it."""
    actor.require("member", "record outcomes")
    received_us = as_microseconds(now())
    rows = [(actor.project_id, origin_key, *_values(outcome), False, actor.name, received_us) for outcome in outcomes]
    same_origin = (Outcome.project_id == actor.project_id) & (Outcome.origin_key == origin_key)
    with transaction():
        # Two writers would each derive a card without the other's event.
        lock(db.session.get_one(Project, actor.project_id))
        new = insert_rows(Outcome, _COLUMNS, rows)
        if new:
            cards = {card_key(outcome["card_id"]) for outcome in outcomes if outcome.get("card_id")}
            if _meet_a_withdrawal(same_origin, outcomes):
                cards |= _apply_withdrawals(same_origin)
            for some in chunks(cards, len):
                # Lists go by row id, so new cards are stored oldest first.
                states = sorted(_derive(same_origin, some).items(), key=lambda item: item[1].latest_us)
                execute_many(_SAVE_CARD, [(actor.project_id, origin_key, card, *state) for card, state in states])
    return new


def _values(outcome: JsonObject) -> tuple[object, ...]:
    return (
        outcome["id"],
        outcome["kind"],
        outcome.get("factory_id"),
        outcome.get("card_id") and card_key(outcome["card_id"]),
        as_microseconds(outcome["occurred_at"]),
        outcome.get("commit_sha"),
        outcome.get("withdraws") if outcome["kind"] == WITHDRAWAL else None,
        encode_optional(outcome.get("note")),
    )


def _meet_a_withdrawal(same_origin: ColumnElement[bool], outcomes: Sequence[JsonObject]) -> bool:
    if any(outcome["kind"] == WITHDRAWAL for outcome in outcomes):
        return True
    ids = [outcome["id"] for outcome in outcomes]
    waiting = select(Outcome.id).where(same_origin, Outcome.withdraws.is_not(None), Outcome.withdraws.in_(ids))
    return db.session.scalar(waiting.limit(1)) is not None


def _apply_withdrawals(same_origin: ColumnElement[bool]) -> set[str]:
    """Returns the cards that had an outcome taken back or restored."""
    withdrawals = select(Outcome.outcome_id, Outcome.withdraws).where(same_origin, Outcome.withdraws.is_not(None))
    targets = {row.outcome_id: row.withdraws for row in fetch_rows(withdrawals)}
    withdrawn, cards = withdrawn_ids(targets), set()
    for ids in chunks(set(targets.values()), len):
        named = select(Outcome.id, Outcome.outcome_id, Outcome.card_id, Outcome.withdrawn)
        rows = fetch_rows(named.where(same_origin, Outcome.outcome_id.in_(ids)))
        if wrong := [row for row in rows if row.withdrawn != (row.outcome_id in withdrawn)]:
            flipped = update(Outcome).where(Outcome.id.in_([row.id for row in wrong]))
            changed_rows(flipped.values(withdrawn=~Outcome.withdrawn))
            cards |= {row.card_id for row in wrong if row.card_id}
    return cards


def _derive(same_origin: ColumnElement[bool], cards: list[str]) -> dict[str, CardState]:
    events = defaultdict(list)
    query = select(Outcome.card_id, *(getattr(Outcome, name) for name in Event._fields))
    for card, *event in fetch_rows(query.where(same_origin, Outcome.card_id.in_(cards))):
        events[card].append(Event(*event))
    return {card: card_state(its_events) for card, its_events in events.items()}
