"""Proposals that go no further until someone acts."""

from collections.abc import Sequence
from datetime import datetime

from sqlalchemy import exists
from sqlalchemy.orm import aliased

from evalbook.accounts.access import Actor
from evalbook.platform.database import db
from evalbook.proposals.models import Proposal, ProposalUpdate


def drafts_to_send(actor: Actor, since: datetime) -> Sequence[Proposal]:
    """Other people's, since only an admin can send one."""
    if not actor.may("admin"):
        return []
    drafts = actor.select(Proposal).where(Proposal.sent_at.is_(None), Proposal.created_at >= since)
    return db.session.scalars(drafts.where(Proposal.created_by != actor.name).order_by(Proposal.id.desc())).all()


def blocked_proposals(actor: Actor) -> list[Proposal]:
    later = aliased(ProposalUpdate)
    is_overtaken = exists().where(
        later.proposal_id == ProposalUpdate.proposal_id, later.revision > ProposalUpdate.revision
    )
    query = actor.select(Proposal).where(Proposal.updates.any((ProposalUpdate.status == "blocked") & ~is_overtaken))
    # Two updates can claim one revision, and `status` settles that.
    return [one for one in db.session.scalars(query.order_by(Proposal.id.desc())) if one.status == "blocked"]
