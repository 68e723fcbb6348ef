from flask import Response, request
from marshmallow import Schema, fields

from evalbook.accounts.access import Actor
from evalbook.api.evaluations import EvaluationAnswer
from evalbook.api.routing import PageQuery, idempotency_key, request_digest, route
from evalbook.api.shapes import Time
from evalbook.evaluations.models import Evaluation
from evalbook.evaluations.read import get_evaluation
from evalbook.peers import proposals as over_links
from evalbook.platform.paging import Page, page_of
from evalbook.proposals import draft, reproduce
from evalbook.proposals.describe import as_markdown, describe_proposal
from evalbook.proposals.models import Proposal
from evalbook.proposals.progress import FollowUp, follow_up
from evalbook.proposals.schemas import ClusterChoice, ProposalEdit, SendChoice
from evalbook.rules.refusal import Refusal
from evalbook.rules.validation import Name, StrictSchema
from evalbook.rules.values import JsonObject

_PROPOSAL = "/proposals/<id:proposal_id>"


class ProposalUpdateAnswer(Schema):
    revision = fields.Integer()
    status = fields.String()
    pull_request = fields.Raw(allow_none=True)
    received_at = Time()


class _ProposalState(Schema):
    id = fields.Integer()
    status = fields.String(metadata={"description": "draft, sending, sent, and then what the peer last said."})
    revision = fields.Integer(allow_none=True)
    link_id = fields.Integer(allow_none=True)
    card_id = fields.Raw(allow_none=True)
    pull_request = fields.Raw(allow_none=True)
    history = fields.List(fields.Nested(ProposalUpdateAnswer))
    created_at = Time()
    sent_at = Time(allow_none=True)


class ProposalAnswer(_ProposalState, ProposalEdit):
    cluster = fields.Dict()
    report_ids = fields.List(fields.Integer())
    subject = fields.Dict()
    url = fields.String()


class BrokenCaseAnswer(Schema):
    example_id = fields.String()
    check = fields.String()
    case_id = fields.Integer()


class FollowUpAnswer(Schema):
    evaluation_id = fields.Integer(attribute="evaluation.id")
    examples = fields.Integer()
    passing = fields.Integer()
    failing = fields.Integer()
    undecided = fields.Integer()
    broken = fields.Integer()
    broken_cases = fields.List(fields.Nested(BrokenCaseAnswer), metadata={"description": "The first ten."})
    caveats = fields.List(fields.String())


class Reproduction(StrictSchema):
    commit_sha = Name(load_default=None, metadata={"description": "Another commit, to try a fix."})


class TraceReproduction(StrictSchema):
    trace_ids = fields.List(Name(), required=True)


def _site_url() -> str:
    return request.root_url.rstrip("/")


def _described(proposal: Proposal) -> JsonObject:
    return {**_ProposalState().dump(proposal), **describe_proposal(proposal, _site_url())}


def _once() -> JsonObject:
    key = idempotency_key()
    return {"idempotency_key": key, "request_digest": key and request_digest()}


@route("POST", "/proposals", body=ClusterChoice, answer=ProposalAnswer, status=201, once="repeatable")
def create_proposal(actor: Actor, body: JsonObject) -> JsonObject:
    """Draft a proposal from a cluster."""
    return _described(draft.draft_proposal(actor, site_url=_site_url(), **body))


@route("GET", "/proposals", query=PageQuery, answer=ProposalAnswer)
def list_proposals(actor: Actor, query: JsonObject) -> Page[JsonObject]:
    """List proposals, newest first."""
    page = page_of(actor.select(Proposal), Proposal.id, newest_first=True, **query)
    return Page([_described(proposal) for proposal in page.items], page.next)


@route("GET", _PROPOSAL, answer=ProposalAnswer)
def get_proposal(actor: Actor, proposal_id: int) -> JsonObject:
    """Get a proposal, with what its peer has said of it."""
    return _described(actor.get(Proposal, proposal_id))


@route("PATCH", _PROPOSAL, role="admin", body=ProposalEdit, answer=ProposalAnswer)
def edit_proposal(actor: Actor, proposal_id: int, body: JsonObject) -> JsonObject:
    """Edit a draft."""
    return _described(draft.edit_proposal(actor, proposal_id, body))


@route("DELETE", _PROPOSAL, role="admin")
def discard_proposal(actor: Actor, proposal_id: int) -> None:
    """Discard a draft."""
    draft.discard_proposal(actor, proposal_id)


@route("POST", f"{_PROPOSAL}/send", role="admin", body=SendChoice, answer=ProposalAnswer, status=202)
def send_proposal(actor: Actor, proposal_id: int, body: JsonObject) -> JsonObject:
    """Send a proposal to CodeBook, to become a card. Sending it again changes nothing."""
    return _described(over_links.send_proposal(actor, proposal_id, site_url=_site_url(), **body))


@route("GET", f"{_PROPOSAL}/markdown", answer="text/markdown")
def get_proposal_markdown(actor: Actor, proposal_id: int) -> Response:
    """Get a proposal as Markdown, for any issue tracker."""
    return Response(as_markdown(actor.get(Proposal, proposal_id), _site_url()), mimetype="text/markdown")


@route("GET", f"{_PROPOSAL}/follow-up", answer=FollowUpAnswer)
def get_follow_up(actor: Actor, proposal_id: int) -> FollowUp:
    """Get how the cluster's examples did in a later evaluation, and what broke."""
    proposal = actor.get(Proposal, proposal_id)
    if found := follow_up(proposal, over_links.card_of(proposal)):
        return found
    raise Refusal("NO_LATER_EVALUATION", "No later evaluation of the suite has completed yet.", status=409)


_STARTS = {"answer": EvaluationAnswer, "status": 202, "once": "own"}


@route("POST", "/evaluations/<id:evaluation_id>/reproductions", body=Reproduction, **_STARTS)
def reproduce_evaluation(actor: Actor, evaluation_id: int, body: JsonObject) -> Evaluation:
    """Start an evaluation that repeats this one and supersedes no report."""
    return reproduce.reproduce_evaluation(actor, get_evaluation(actor, evaluation_id), **body, **_once())


@route("POST", "/online-rules/<id:rule_id>/reproductions", body=TraceReproduction, **_STARTS)
def reproduce_traces(actor: Actor, rule_id: int, body: JsonObject) -> Evaluation:
    """Replay traces against an online rule's suite version."""
    return reproduce.reproduce_traces(actor, rule_id, **body, **_once())
