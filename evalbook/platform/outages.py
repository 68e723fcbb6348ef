"""Telling trouble that passes, such as a database that restarts or a full disk, from a fault in the work itself."""

import errno
import logging

from sqlalchemy.exc import DBAPIError, OperationalError
from sqlalchemy.exc import TimeoutError as PoolTimeout

_SQLITE_OUTAGES = ("SQLITE_BUSY", "SQLITE_CANTOPEN", "SQLITE_FULL", "SQLITE_IOERR", "SQLITE_LOCKED", "SQLITE_PROTOCOL")
# SQLSTATE classes: connection, deadlock, resources, operator intervention and I/O; and a standby's refusal to write.
_POSTGRESQL_OUTAGES = ("08", "40", "53", "57", "58", "25006")


def is_disk_full(error: BaseException) -> bool:
    if isinstance(error, DBAPIError):
        return _code_of(error) in ("SQLITE_FULL", "53100")
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)


def is_outage(error: BaseException) -> bool:
    if not isinstance(error, DBAPIError):
        return isinstance(error, PoolTimeout) or is_disk_full(error)
    if code := _code_of(error):
        return error.connection_invalidated or code.startswith(_SQLITE_OUTAGES + _POSTGRESQL_OUTAGES)
    # A connection that failed has no code.
    return error.connection_invalidated or isinstance(error, OperationalError)


def _code_of(error: DBAPIError) -> str | None:
    return getattr(error.orig, "sqlite_errorname", None) or getattr(error.orig, "sqlstate", None)


def cause_of(error: BaseException) -> str:
    """The driver's own words, on one line."""
    return " ".join(str(getattr(error, "orig", error)).split())


def log_failure(log: logging.Logger, what: str, error: BaseException) -> None:
    """An outage repeats for as long as it lasts, so it gets one line and no traceback."""
    if is_outage(error):
        log.warning("%s: %s", what, cause_of(error))
    else:
        log.error("%s.", what, exc_info=error)
