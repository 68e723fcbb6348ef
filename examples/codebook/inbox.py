"""The HTTP server that EvalBook sends to. It takes only messages signed with the link's secret."""

import json
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Condition, Thread
from typing import Any, NamedTuple

import click
from standardwebhooks import Webhook, WebhookVerificationError

from .link import Link

EVENTS_PATH = "/workspace/api/peer/evalbook/events"
_BASE_PATH = "/api"


class Received(NamedTuple):
    path: str
    webhook_id: str
    body: Any


class Inbox:
    """`routes` maps a path under `base_url` to a function from a message's body to a status and an answer."""

    def __init__(self, host: str = "127.0.0.1", port: int = 0) -> None:
        self.secret: str | None = None
        self.routes: dict[str, Callable[[Any], tuple[int, Any]]] = {EVENTS_PATH: lambda _: (200, {})}
        # The messages that were answered 2xx, repeats included.
        self.received: list[Received] = []
        self._arrival = Condition()
        self._server = ThreadingHTTPServer((host, port), _handler_for(self))
        self.port = self._server.server_port
        self.base_url = f"http://{host}:{self.port}{_BASE_PATH}"
        Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()

    def wait(self, seen: int, seconds: float) -> int:
        """Until more than `seen` messages have arrived, or the time is up. Returns how many have."""
        with self._arrival:
            self._arrival.wait_for(lambda: len(self.received) > seen, seconds)
            return len(self.received)

    def take(self, target: str, headers: dict[str, str], content: bytes) -> tuple[int, Any]:
        path = target.partition("?")[0].removeprefix(_BASE_PATH)
        if path not in self.routes:
            return 404, {"error": "There is no such route."}
        if self.secret is None:
            return 503, {"error": "The link is not set up yet."}
        try:
            body = Webhook(self.secret).verify(content, headers)
        except WebhookVerificationError as error:
            return 401, {"error": str(error)}
        status, answer = self.routes[path](body)
        if 200 <= status < 300:
            with self._arrival:
                self.received.append(Received(path, headers["webhook-id"], body))
                self._arrival.notify_all()
        return status, answer


def listening(link: Link, port: int) -> Inbox:
    try:
        inbox = Inbox(port=port)
    except OSError as error:
        raise click.ClickException(f"Cannot listen on port {port}: {error.strerror}.") from None
    inbox.secret = link.secret
    return inbox


def _handler_for(inbox: Inbox) -> type[BaseHTTPRequestHandler]:
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            content = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            headers = {name.lower(): value for name, value in self.headers.items()}
            status, answer = inbox.take(self.path, headers, content)
            reply = json.dumps(answer).encode()
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(reply)))
            self.end_headers()
            self.wfile.write(reply)

        def log_message(self, *_: Any) -> None:
            """The command prints only its decision."""

    return Handler
