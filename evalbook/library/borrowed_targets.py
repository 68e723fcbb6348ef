"""The bindings and models that a run with no server keeps in the data folder, for only as long as it needs them."""

import time
from collections.abc import Iterator, Sequence
from datetime import timedelta

from sqlalchemy import delete, func, select

from evalbook.accounts.access import Actor
from evalbook.evaluations.leases import release_lease
from evalbook.evaluations.models import UNFINISHED, Evaluation, Lease
from evalbook.library.text import warn
from evalbook.platform.database import add, changed_rows, db, transaction
from evalbook.rules.times import now
from evalbook.targets.manage import delete_target
from evalbook.targets.models import Binding, CallShare, ModelConnection, Target
from evalbook.targets.schemas import MAX_CONCURRENCY
from evalbook.targets.window import TICK_SECONDS

_QUIET_TICKS = 6


def _target_keys(evaluation: Evaluation) -> Iterator[str]:
    settings = evaluation.settings
    yield from (f"{noun}:{settings[noun]['id']}" for noun in ("binding", "model") if noun in settings)
    yield from (f"model:{judge['id']}" for judge in settings.get("judges", {}).values())


def delete_unneeded_targets(actor: Actor) -> None:
    """With them go their secrets. An evaluation keeps its copy of the other settings."""
    targets: list[Target] = []
    for kind in (Binding, ModelConnection):
        targets += db.session.scalars(actor.select(kind).filter_by(created_by=actor.name))
    if not targets:
        return
    unfinished = actor.select(Evaluation).where(Evaluation.status.in_(UNFINISHED), Evaluation.deadline > now())
    needed = {key for evaluation in db.session.scalars(unfinished) for key in _target_keys(evaluation)}
    for target in targets:
        if f"{target.noun}:{target.id}" not in needed:
            delete_target(actor, target)


def pause_calls(evaluation_ids: Sequence[int]) -> None:
    """Start no more calls, wait until those under way are stored, and give the other cases back.

    It takes every slot of their targets, which callers yield as their calls end.
    """
    keys = {key for number in evaluation_ids for key in _target_keys(db.session.get_one(Evaluation, number))}
    leases = select(Lease.id).where(Lease.evaluation_id.in_(evaluation_ids))
    under_way = select(func.sum(CallShare.held)).where(CallShare.lease_id.in_(leases))
    if not keys:
        return
    warn("Waiting for the calls under way. Interrupt again to leave at once.")
    share_ids: list[int] = []
    quiet_ticks = 0
    # A caller gives up a slot just before it stores the answer.
    while quiet_ticks < _QUIET_TICKS:
        with transaction():
            changed_rows(delete(CallShare).where(CallShare.id.in_(share_ids)))
            everything = {"held": MAX_CONCURRENCY, "expires_at": now() + timedelta(seconds=2)}
            share_ids = [add(CallShare(target=key, **everything)).id for key in keys]
            quiet_ticks = 0 if db.session.scalar(under_way) else quiet_ticks + 1
        time.sleep(TICK_SECONDS)
    for lease_id in db.session.scalars(leases).all():
        release_lease(lease_id, interrupted=False)
