"""A workspace's link to one EvalBook project, and signed requests over it."""

import json
import uuid
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import click
import requests
from standardwebhooks import Webhook


class NoAnswer(click.ClickException):
    """EvalBook could not be reached, or refused."""


@dataclass
class Link:
    evalbook_url: str
    secret: str
    project_id: int
    organization_id: int
    workspace_id: str
    user: str = "7"

    @property
    def origin(self) -> dict[str, str]:
        return {"app": "codebook", "workspace_id": self.workspace_id}

    def url(self, route: str) -> str:
        return f"{self.evalbook_url.rstrip('/')}/project/api/peer/{route}"

    def body(self, fields: dict[str, Any]) -> bytes:
        envelope = {"organization_id": self.organization_id, "sub": self.user, "project_id": self.project_id}
        return json.dumps(envelope | {"origin": self.origin} | fields).encode()

    def headers(self, route: str, body: bytes, moment: datetime | None = None) -> dict[str, str]:
        message_id, moment = f"{route}:{uuid.uuid4()}", moment or datetime.now(UTC)
        return {
            "Content-Type": "application/json",
            "webhook-id": message_id,
            "webhook-timestamp": str(int(moment.timestamp())),
            "webhook-signature": Webhook(self.secret).sign(message_id, moment, body),
        }

    def post(self, route: str, /, **fields: Any) -> requests.Response:
        body = self.body(fields)
        return requests.post(
            self.url(route), body, headers=self.headers(route, body), timeout=60, allow_redirects=False
        )

    def call(self, route: str, /, **fields: Any) -> Any:
        try:
            response = self.post(route, **fields)
            answer = response.json()
        except requests.RequestException as error:
            raise NoAnswer(f"EvalBook is unreachable at {self.evalbook_url} ({type(error).__name__}).") from None
        if not 200 <= response.status_code < 300:
            raise NoAnswer(f"EvalBook answered {response.status_code}: {json.dumps(answer, ensure_ascii=False)}")
        return answer
