"""Whatever goes wrong in a request becomes a Refusal, which each door shows in its own way."""

import logging

from flask import request
from werkzeug.exceptions import HTTPException, RequestEntityTooLarge

from evalbook.platform.logs import request_id
from evalbook.platform.outages import is_disk_full, is_outage, log_failure
from evalbook.rules.refusal import Refusal

log = logging.getLogger(__name__)


def as_refusal(error: Exception) -> Refusal:
    if isinstance(error, Refusal):
        return error
    if isinstance(error, RequestEntityTooLarge):
        limit = (request.max_content_length or 0) // 1_000_000
        return Refusal("TOO_LARGE", f"This request is too large. The limit here is {limit:,} MB.", status=413)
    if isinstance(error, HTTPException):
        code = error.name.upper().replace(" ", "_")
        return Refusal(code, error.description or error.name, status=error.code or 400)
    log_failure(log, f"{request.method} {request.url_rule} failed", error)
    if is_disk_full(error):
        return Refusal("DISK_FULL", "The server's disk is full, so nothing was saved.", status=507)
    if is_outage(error):
        return Refusal("DATABASE_UNAVAILABLE", "The database is busy or out of reach. Try again.", status=503)
    return Refusal("INTERNAL_ERROR", f"EvalBook hit a fault of its own, logged as request {request_id()}.", status=500)
