"""Proposals: the list, one proposal with its timeline, and its form."""

from flask import flash, render_template, request
from flask.typing import ResponseReturnValue

from evalbook.evaluations.models import Evaluation
from evalbook.peers.links import live_links
from evalbook.peers.proposals import (
    card_of,
    delivery_of,
    is_stranded,
    outcomes_of,
    send_proposal,
    was_observed_to_succeed,
)
from evalbook.platform.database import transaction
from evalbook.platform.paging import page_of
from evalbook.proposals.describe import as_markdown, pull_request_url
from evalbook.proposals.draft import discard_proposal, draft_proposal, edit_proposal
from evalbook.proposals.models import Proposal
from evalbook.proposals.progress import follow_up
from evalbook.proposals.schemas import ClusterChoice, ProposalEdit, SendChoice
from evalbook.rules.refusal import Refusal
from evalbook.rules.validation import load
from evalbook.rules.values import JsonObject
from evalbook.web.forms import load_form, page_after
from evalbook.web.shell import Link, current_actor, project_blueprint, see_other

blueprint = project_blueprint("proposals")
blueprint.add_app_template_global(pull_request_url)
NAVIGATION = [Link("main", 85, "Proposals", "proposals.index")]
_PROPOSAL = "/proposals/<id:proposal_id>"


@blueprint.get("/proposals")
def index() -> ResponseReturnValue:
    page = page_of(current_actor().select(Proposal), Proposal.id, after=page_after(), newest_first=True)
    return render_template("proposals/index.html", page=page)


@blueprint.post("/proposals")
def create() -> ResponseReturnValue:
    actor = current_actor()
    proposal = draft_proposal(actor, site_url=_site_url(), **load_form(ClusterChoice))
    return see_other(".edit" if actor.may("admin") else ".show", proposal_id=proposal.id)


@blueprint.get(_PROPOSAL)
def show(proposal_id: int) -> ResponseReturnValue:
    actor = current_actor()
    proposal = actor.get(Proposal, proposal_id)
    return render_template(
        "proposals/show.html",
        proposal=proposal,
        later=follow_up(proposal, card_of(proposal)),
        outcomes=outcomes_of(actor, proposal),
        succeeded=was_observed_to_succeed(actor, proposal),
        delivery=delivery_of(proposal),
        stranded=is_stranded(proposal),
        links=live_links(actor) if actor.may("admin") else [],
        markdown=as_markdown(proposal, _site_url()),
    )


@blueprint.get(f"{_PROPOSAL}/edit")
def edit(proposal_id: int, refusal: Refusal | None = None) -> ResponseReturnValue:
    actor = current_actor()
    actor.require("admin", "edit a proposal")
    proposal, links = actor.get(Proposal, proposal_id), live_links(actor)
    if proposal.sent_at and not refusal:
        return see_other(".show", proposal_id=proposal_id)
    origin_key = actor.get(Evaluation, proposal.evaluation_id).origin_key if proposal.evaluation_id else ""
    links.sort(key=lambda link: link.origin_key != origin_key)
    page = render_template("proposals/edit.html", proposal=proposal, links=links, refusal=refusal)
    return page, refusal.status if refusal else 200


@blueprint.post(f"{_PROPOSAL}/edit")
def save(proposal_id: int) -> ResponseReturnValue:
    try:
        with transaction():
            edit_proposal(current_actor(), proposal_id, load(ProposalEdit(), _typed_terms()))
            if request.form.get("send"):
                return send(proposal_id)
    except Refusal as refusal:
        # A wrong line of a list marks the list.
        refusal.fields = {name.partition(".")[0]: problems for name, problems in refusal.fields.items()}
        return edit(proposal_id, refusal)
    flash("The draft was saved.")
    return see_other(".show", proposal_id=proposal_id)


@blueprint.post(f"{_PROPOSAL}/send")
def send(proposal_id: int) -> ResponseReturnValue:
    send_proposal(current_actor(), proposal_id, site_url=_site_url(), **load_form(SendChoice))
    return see_other(".show", proposal_id=proposal_id)


@blueprint.post(f"{_PROPOSAL}/discard")
def discard(proposal_id: int) -> ResponseReturnValue:
    discard_proposal(current_actor(), proposal_id)
    flash("The draft was discarded.")
    return see_other(".index")


def _site_url() -> str:
    return request.root_url.rstrip("/")


def _typed_terms() -> JsonObject:
    terms: JsonObject = {name: value for name, value in request.form.items() if name in ProposalEdit().fields}
    for name in terms.keys() & {"allowed_paths", "protected_paths"}:
        terms[name] = [line for line in terms[name].splitlines() if line.strip()]
    if "workflow_id" in terms:
        terms["workflow_id"] = terms["workflow_id"].strip() or None
    if "deadline" in terms:
        terms["deadline"] += "Z"
    return terms
