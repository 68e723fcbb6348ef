"""Getting erased rows out of SQLite's files.

SQLite zeroes what it frees. But its log holds earlier states of a row, and a row that it once moved can have left a
copy in the unused part of a page, which only rewriting the database removes.
"""

import time
from contextlib import suppress
from pathlib import Path

from evalbook.platform.database import db, is_sqlite

# Writers wait while the database is rewritten, for about a second for each 100 MB.
_LARGEST_UNASKED_MB = 500
# Marks beside the database: something was erased; a rewrite began and has not ended.
_ERASED, _COMPACTING = ".erased", ".compacting"


def note_erasure() -> bool:
    """Call after committing one. False if a reader kept the log from being emptied."""
    if not is_sqlite():
        return True
    with suppress(FileExistsError):
        _database().with_suffix(_ERASED).touch(exist_ok=False)
    return _empty_write_ahead_log()


def is_compaction_due() -> bool:
    if not is_sqlite():
        return False
    marked_at = []
    for suffix in (_ERASED, _COMPACTING):
        with suppress(FileNotFoundError):
            marked_at.append(_database().with_suffix(suffix).stat().st_mtime)
    megabytes = _database().stat().st_size / 1e6
    # Retention erases all day long, so a larger database waits longer: 3 s at 3 MB, and under a day at the limit.
    return bool(marked_at) and megabytes <= _LARGEST_UNASKED_MB and time.time() > min(marked_at) + megabytes**2 / 3


def compact() -> bool:
    """Rewrite the database. False if a reader held on to its old state. It then falls due again, as after a failure."""
    mark = _database().with_suffix(_COMPACTING)
    mark.touch()
    _database().with_suffix(_ERASED).unlink(missing_ok=True)
    # While a reader stays, each rewriting would add another copy of the database to the log.
    if not _empty_write_ahead_log():
        return False
    with db.engine.connect() as connection:
        connection.exec_driver_sql("VACUUM")
    if emptied := _empty_write_ahead_log():
        mark.unlink(missing_ok=True)
    return emptied


def _database() -> Path:
    return Path(str(db.engine.url.database))


def _empty_write_ahead_log() -> bool:
    with db.engine.connect() as connection:
        # Writers wait while this does, so it must not wait for long.
        patience = connection.exec_driver_sql("PRAGMA busy_timeout").scalar()
        connection.exec_driver_sql("PRAGMA busy_timeout=500")
        try:
            return not connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").one()[0]
        finally:
            connection.exec_driver_sql(f"PRAGMA busy_timeout={patience}")
