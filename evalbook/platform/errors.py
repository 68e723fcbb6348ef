"""Whatever goes wrong in a request becomes a Refusal, which each door shows in its own way."""

import errno
import logging

from flask import request
from sqlalchemy.exc import OperationalError
from sqlalchemy.exc import TimeoutError as PoolTimeout
from werkzeug.exceptions import HTTPException, RequestEntityTooLarge

from evalbook.platform.logs import request_id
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
    log.error("%s %s failed.", request.method, request.url_rule, exc_info=error)
    if _is_disk_full(error):
        return Refusal("DISK_FULL", "The server's disk is full, so nothing was saved.", status=507)
    if isinstance(error, OperationalError | PoolTimeout):
        return Refusal("DATABASE_UNAVAILABLE", "The database is busy or out of reach. Try again.", status=503)
    return Refusal("INTERNAL_ERROR", f"EvalBook hit a fault of its own, logged as request {request_id()}.", status=500)


def _is_disk_full(error: Exception) -> bool:
    if isinstance(error, OperationalError):
        cause = error.orig
        return getattr(cause, "sqlite_errorname", "") == "SQLITE_FULL" or getattr(cause, "sqlstate", "") == "53100"
    return isinstance(error, OSError) and error.errno == errno.ENOSPC
