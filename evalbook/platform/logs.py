"""Logging. Each request has an id, which its answer carries and its log lines name."""

import json
import logging
import re
import secrets
import time
from datetime import UTC, datetime

from flask import Flask, Response, g, has_request_context, request

from evalbook.rules.times import rfc3339

REQUEST_ID = "X-Request-Id"
_USABLE_ID = re.compile(r"[\w.:-]{1,100}", re.ASCII)
_requests = logging.getLogger("evalbook.requests")


def request_id() -> str | None:
    return g.get("request_id") if has_request_context() else None


class _AsText(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:  # noqa: N802
        about = f" [request {request_id()}]" if request_id() else ""
        return f"{self.formatTime(record)} {record.levelname} {record.name}{about}: {record.message}"


class _AsJson(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": rfc3339(datetime.fromtimestamp(record.created, UTC)),
            "level": record.levelname.lower(),
            "logger": record.name,
            "pid": record.process,
            "request_id": request_id(),
            "message": record.getMessage(),
            "exception": self.formatException(record.exc_info) if record.exc_info else None,
            **getattr(record, "facts", {}),
        }
        return json.dumps({name: value for name, value in line.items() if value is not None})


def configure_logging(log_format: str) -> None:
    """`text` is for a person's terminal, and shows only trouble. `json` also has a line for each request."""
    handler = logging.StreamHandler()
    handler.setFormatter(_AsJson() if log_format == "json" else _AsText())
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    if log_format == "json":
        _requests.setLevel(logging.INFO)


def install_request_ids(app: Flask) -> None:
    @app.before_request
    def begin() -> None:
        given = request.headers.get(REQUEST_ID, "")
        g.request_id = given if _USABLE_ID.fullmatch(given) else secrets.token_hex(8)
        g.began_at = time.perf_counter()

    @app.after_request
    def end(response: Response) -> Response:
        response.headers[REQUEST_ID] = g.request_id
        if _requests.isEnabledFor(logging.INFO):
            # The rule, not the path: a path or query may hold an invitation's token or someone's search.
            rule = request.url_rule.rule if request.url_rule else None
            facts = {
                "method": request.method,
                "route": rule,
                "ids": {name: value for name, value in (request.view_args or {}).items() if isinstance(value, int)},
                "status": response.status_code,
                "duration_ms": round((time.perf_counter() - g.began_at) * 1000, 1),
                "address": request.remote_addr,
            }
            _requests.info("%s %s %s", request.method, rule, response.status_code, extra={"facts": facts})
        return response
