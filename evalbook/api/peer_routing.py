"""Declaring a route that a linked peer calls with a signature instead of a key."""

from collections.abc import Callable
from functools import partial
from typing import Any

from flask import Blueprint, Response, request
from flask.blueprints import BlueprintSetupState

from evalbook.api.routing import blueprint as api_blueprint
from evalbook.peers.authenticate import authenticate
from evalbook.peers.schemas import PeerSchema
from evalbook.platform.serving import json_response, request_body
from evalbook.rules.validation import load

MAX_PEER_BODY_BYTES = 1_000_000
_blueprint = Blueprint("peer", __name__, url_prefix="/project/api/peer")


@api_blueprint.record_once
def _install(state: BlueprintSetupState) -> None:
    state.app.register_blueprint(_blueprint)


def peer_route[View: Callable[..., Any]](
    name: str, *, body: type[PeerSchema] = PeerSchema, status: int = 200, max_bytes: int = MAX_PEER_BODY_BYTES
) -> Callable[[View], View]:
    """`name` is the path under /project/api/peer/. The view gets the Peer and the loaded body, and returns a dict."""

    def register(view: View) -> View:
        def dispatch() -> Response:
            peer, message = authenticate(name, request.headers.get, partial(request_body, max_bytes))
            return json_response(view(peer, load(body(), message)), status)

        _blueprint.add_url_rule(f"/{name}", view.__name__, dispatch, methods=["POST"])
        return view

    return register
