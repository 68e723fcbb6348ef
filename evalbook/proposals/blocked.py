"""Proposals that a peer cannot go on with."""

from sqlalchemy import exists
from sqlalchemy.orm import aliased

from evalbook.accounts.access import Actor
from evalbook.platform.database import db
from evalbook.proposals.models import Proposal, ProposalUpdate


def blocked_proposals(actor: Actor) -> list[Proposal]:
    later = aliased(ProposalUpdate)
    is_overtaken = exists().where(
        later.proposal_id == ProposalUpdate.proposal_id, later.revision > ProposalUpdate.revision
    )
    query = actor.select(Proposal).where(Proposal.updates.any((ProposalUpdate.status == "blocked") & ~is_overtaken))
    # Two updates can claim one revision, and `status` settles that.
    return [one for one in db.session.scalars(query.order_by(Proposal.id.desc())) if one.status == "blocked"]
