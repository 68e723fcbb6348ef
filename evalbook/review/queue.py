"""The review queue: a scope's items in a seeded random order, so that the first of them are a fair sample."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from random import Random
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, func, select

from evalbook.platform.database import db
from evalbook.review.models import Label
from evalbook.review.scopes import Items, Scope
from evalbook.rules.values import Json
from evalbook.scorers.base import Sample
from evalbook.scorers.selectors import Selector

# The product of two numbers below it fits a 64-bit integer.
_PRIME = 2**31 - 1
ROUND_ITEMS = 1_000


class Item(NamedTuple):
    """It holds nothing of any result."""

    id: int
    key: str
    repeat: int
    place: int
    sample: Sample
    context: Json


def _place(seed: str, item_id: Any) -> ColumnElement[int]:
    random = Random(seed)
    place: ColumnElement[int] = item_id % _PRIME * random.randrange(1, _PRIME) % _PRIME
    # Multiplying alone would walk through the ids at an even stride.
    for _ in range(2):
        place = (place + random.randrange(_PRIME)) % _PRIME
        place = place * place % _PRIME
    return place


def _in_rounds(open_items: Items, seed: str, ids: range, after: int) -> Iterator[Items]:
    """Many items are put in order a round at a time. Each round draws one id from every block of neighbours."""
    random, rounds = Random(seed), len(ids) // ROUND_ITEMS
    blocks = [(first, random.randrange(rounds)) for first in ids[::rounds]]
    item_id, *others, place = open_items.selected_columns
    for number in range(max(after, 0) // _PRIME, rounds):
        drawn = open_items.where(item_id.in_([first + (start + number) % rounds for first, start in blocks]))
        yield drawn.with_only_columns(item_id, *others, (place + number * _PRIME).label("place"))


def _first(parts: Iterable[Items], after: int) -> Any:
    beyond = (part.where(part.selected_columns.place > after).order_by("place").limit(1) for part in parts)
    return next(filter(None, (db.session.execute(query).first() for query in beyond)), None)


def next_item(scope: Scope, check_id: str, after: int | None = None) -> tuple[Item | None, int]:
    """The first item without a label beyond the place `after`, and how many have none in all."""
    seed, after = f"{scope.project_id} {scope.key} {check_id}", -1 if after is None else after
    labelled = select(Label.item_id).filter_by(project_id=scope.project_id, scope=scope.key, check_id=check_id)

    def unlabelled(among: Items) -> Items:
        items = among.where(*scope.reviewable()).subquery().c
        placed: Items = select(items.item_id, items.key, items.repeat, _place(seed, items.item_id).label("place"))
        return placed.where(items.item_id.not_in(labelled))

    open_items = unlabelled(scope.items(check_id))
    ids, decided = scope.size(check_id) or (range(0), 0)
    are_many = len(ids) >= 2 * ROUND_ITEMS
    parts = _in_rounds(unlabelled(scope.items_to_look_up(check_id)), seed, ids, after) if are_many else [open_items]
    row = _first(parts, after)
    if row and are_many:
        # Counting them would read every case. This also counts any whose output has been erased.
        left = max(1, decided - db.session.scalars(labelled.with_only_columns(func.count(Label.item_id))).one())
    else:
        left = db.session.scalars(open_items.with_only_columns(func.count(open_items.selected_columns.item_id))).one()
    if row is None:
        return None, left
    sample, check = scope.sample(row[0], row[1]), scope.checks.get(check_id)
    context = None
    if wanted := check and check.definition.get("context"):
        with suppress(ValueError):
            context = Selector(wanted.get("path")).select(getattr(sample, wanted["from"]))
    return Item(row[0], row[1], row[2], row[3], sample, context), left
