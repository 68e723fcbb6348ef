"""Lists are paged by key, so that a late page costs what the first does."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import Select
from sqlalchemy.orm import InstrumentedAttribute

from evalbook.platform.database import db


@dataclass(frozen=True)
class Page[Item]:
    """`next` is the `after` of the following page, or None on the last."""

    items: Sequence[Item]
    next: int | None


def page_of[Item](
    query: Select[Item],
    key: InstrumentedAttribute[int],
    *,
    after: int | None = None,
    limit: int = 50,
    newest_first: bool = False,
) -> Page[Item]:
    if after is not None:
        query = query.where(key < after if newest_first else key > after)
    items = db.session.scalars(query.order_by(key.desc() if newest_first else key).limit(limit + 1)).all()
    return Page(items[:limit], getattr(items[limit - 1], key.key) if len(items) > limit else None)
