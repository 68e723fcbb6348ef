"""Proposals that arrive as cards, and telling EvalBook how each is going."""

import json
from threading import Event, Lock
from typing import Any

import click

from .decide import Json
from .inbox import Inbox, listening
from .link import Link

IMPROVEMENTS_PATH = "/workspace/api/peer/improvements"
STATUSES = ("queued", "in_progress", "in_review", "blocked", "done", "dropped", "reopened")
_FIRST_CARD = 880
_PRINTED = ("proposal_id", "title", "reproduction")
_FIELDS = frozenset(
    {"idempotency_key", "proposal_id", "title", "problem", "hypothesis", "cluster", "report_ids", "subject", "url"}
    | {"workflow_id", "allowed_paths", "protected_paths", "max_attempts", "deadline", "budget_usd", "reproduction"}
)


class Board:
    """One card for each idempotency key, however often it comes."""

    def __init__(self, inbox: Inbox) -> None:
        self.cards: dict[str, Json] = {}
        self._lock = Lock()
        inbox.routes[IMPROVEMENTS_PATH] = self.take

    def take(self, proposal: Json) -> tuple[int, Any]:
        if absent := sorted(_FIELDS - proposal.keys()):
            return 422, {"error": f"A proposal needs {', '.join(absent)}."}
        with self._lock:
            duplicate = proposal["idempotency_key"] in self.cards
            # Nothing is kept between runs, so counting cards would give two proposals one number.
            new = proposal | {"card_id": _FIRST_CARD + proposal["proposal_id"] - 1}
            card = self.cards.setdefault(proposal["idempotency_key"], new)
        return 200, {"card_id": card["card_id"], "duplicate": duplicate}


def update_event(proposal_id: int, status: str, revision: int, pull_request: Any = None) -> Json:
    return {
        "type": "improvement.updated",
        "idempotency_key": f"improvement.updated:{proposal_id}:{revision}",
        "improvement": {
            "proposal_id": proposal_id,
            "status": status,
            "revision": revision,
            "pull_request": pull_request,
        },
    }


def tell_progress(link: Link, proposal_id: int, status: str, revision: int, pull_request: Any = None) -> bool:
    """Whether EvalBook already had it."""
    return bool(link.call("events", **update_event(proposal_id, status, revision, pull_request))["duplicate"])


@click.command("cards")
@click.option("--port", default=8044, show_default=True, help="The link's base URL is http://127.0.0.1:PORT/api.")
@click.pass_obj
def take_cards(link: Link, port: int) -> None:
    """Take proposals as cards and print each, until interrupted."""
    inbox = listening(link, port)
    board = Board(inbox)

    def take_and_print(proposal: Json) -> tuple[int, Any]:
        status, answer = board.take(proposal)
        click.echo(json.dumps(answer | {name: proposal.get(name) for name in _PRINTED}))
        return status, answer

    inbox.routes[IMPROVEMENTS_PATH] = take_and_print
    click.echo(f"Waiting for proposals at {inbox.base_url}. Ctrl-C stops.", err=True)
    Event().wait()


@click.command("progress")
@click.argument("proposal_id", type=int)
@click.argument("status", type=click.Choice(STATUSES))
@click.option("--revision", type=int, required=True, help="A higher one supersedes a lower.")
@click.option("--pull-request", help="Its address.")
@click.pass_obj
def send_progress(link: Link, /, **update: Any) -> None:
    """Tell how a proposal's card is going."""
    click.echo(json.dumps({"duplicate": tell_progress(link, **update)}))
