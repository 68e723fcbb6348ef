"""The review queue: a scope's items in a seeded random order, so that the first of them are a fair sample."""

from random import Random
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, func, select

from evalbook.platform.database import db
from evalbook.review.models import Label
from evalbook.review.scopes import Scope
from evalbook.rules.values import Json
from evalbook.scorers.base import Sample
from evalbook.scorers.selectors import Selector

# The product of two numbers below it fits a 64-bit integer.
_PRIME = 2**31 - 1


class Item(NamedTuple):
    """It holds nothing of any result."""

    id: int
    key: str
    repeat: int
    place: int
    sample: Sample
    context: Json


def _place(scope: Scope, check_id: str, item_id: Any) -> ColumnElement[int]:
    random = Random(f"{scope.project_id} {scope.key} {check_id}")
    place: ColumnElement[int] = item_id % _PRIME * random.randrange(1, _PRIME) % _PRIME
    # Multiplying alone would walk through the ids at an even stride.
    for _ in range(2):
        place = (place + random.randrange(_PRIME)) % _PRIME
        place = place * place % _PRIME
    return place


def next_item(scope: Scope, check_id: str, after: int | None = None) -> tuple[Item | None, int]:
    """The first item without a label beyond the place `after`, and how many have none in all."""
    items = scope.items(check_id).where(*scope.reviewable()).subquery()
    labelled = select(Label.item_id).filter_by(project_id=scope.project_id, scope=scope.key, check_id=check_id)
    place = _place(scope, check_id, items.c.item_id)
    open_items = select(items.c.item_id, items.c.key, items.c.repeat, place.label("place"))
    open_items = open_items.where(items.c.item_id.not_in(labelled))
    left = db.session.scalars(open_items.with_only_columns(func.count(items.c.item_id))).one()
    row = db.session.execute(
        (open_items if after is None else open_items.where(place > after)).order_by("place").limit(1)
    ).first()
    if row is None:
        return None, left
    sample, check = scope.sample(row[0], row[1]), scope.checks.get(check_id)
    wanted = check and check.definition.get("context")
    context = Selector(wanted.get("path")).select(getattr(sample, wanted["from"])) if wanted else None
    return Item(row[0], row[1], row[2], row[3], sample, context), left
