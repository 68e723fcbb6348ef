"""Dividing a target's concurrency limit among all who call it, in any process."""

import time
from collections.abc import Mapping

from sqlalchemy import ColumnElement, or_, select

from evalbook.platform.bulk import fetch_rows
from evalbook.platform.database import db
from evalbook.rules.times import now
from evalbook.targets.endpoints import Endpoint
from evalbook.targets.models import CallShare


def is_live() -> ColumnElement[bool]:
    return or_(CallShare.expires_at.is_(None), CallShare.expires_at > now())


def fair_shares(limit: int, wanted: Mapping[int, int], turn: int) -> dict[int, int]:
    """Those who want little get it, and the others equal parts. What does not divide goes round by `turn`."""
    callers = sorted(wanted)
    first = turn % len(callers)
    shares = {}
    for place, caller in enumerate(sorted(callers[first:] + callers[:first], key=wanted.__getitem__)):
        shares[caller] = min(wanted[caller], -(-limit // (len(callers) - place)))
        limit -= shares[caller]
    return shares


def slots_on_offer(endpoint: Endpoint, share_id: int | None, wanted: int, *, locking: bool) -> tuple[int, int, int]:
    """The target's limit, 0 once it is deleted; this caller's fair share; and as much of that as is free."""
    limit_of = select(endpoint.kind.concurrency).filter_by(id=endpoint.id)
    limit = db.session.scalar(limit_of.with_for_update(key_share=True) if locking else limit_of) or 0
    shares = select(CallShare.id, CallShare.wanted, CallShare.held).filter_by(target=endpoint.key)
    others = [share for share in fetch_rows(shares.where(is_live())) if share.id != share_id]
    wants = {share.id: share.wanted for share in others} | {share_id or 0: min(wanted, limit)}
    fair = fair_shares(limit, wants, int(time.time()))[share_id or 0]
    return limit, fair, max(0, min(fair, limit - sum(share.held for share in others)))
