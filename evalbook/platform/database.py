"""The database session and its transactions.

Reads need no ceremony and see the latest commit. Every write happens inside `transaction()`.
"""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from flask import Flask
from flask_sqlalchemy import SQLAlchemy
from sqlalchemy import CursorResult, Executable, Insert, Table, event, make_url
from sqlalchemy.orm import ORMExecuteState, Session

from evalbook.platform.columns import Model
from evalbook.platform.planner import analysis_of, is_analysis_due
from evalbook.platform.settings import current_settings

db = SQLAlchemy(metadata=Model.metadata)
_AFTER_COMMIT = "after_commit"
_IDLE_LEASES = 3


def engine_options(url: str) -> dict[str, Any]:
    # Error messages reach logs, and parameters hold users' data.
    options: dict[str, Any] = {"hide_parameters": True}
    if make_url(url).get_backend_name() == "sqlite":
        return options | {"connect_args": {"isolation_level": None, "timeout": 30}}
    # A prepared statement keeps the plan that suited its tables while they were small.
    return options | {"pool_pre_ping": True, "connect_args": {"prepare_threshold": None}}


def connect_database(app: Flask, url: str) -> None:
    options = engine_options(url) | {"max_overflow": 30}
    app.config.update(SQLALCHEMY_DATABASE_URI=url, SQLALCHEMY_ENGINE_OPTIONS=options)
    db.init_app(app)
    with app.app_context():
        event.listen(db.engine, "connect", _configure_sqlite if is_sqlite() else _configure_postgresql)


def _configure_sqlite(connection: sqlite3.Connection, _: Any) -> None:
    connection.executescript(
        "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA foreign_keys=ON;"
        "PRAGMA secure_delete=ON; PRAGMA cache_size=-16000; PRAGMA journal_size_limit=67108864;"
    )


def _configure_postgresql(connection: Any, _: Any) -> None:
    # Rows that are looked up together lie together. At the default, a whole table is read for each few thousand.
    connection.execute("SET random_page_cost = 1")
    connection.commit()


def is_sqlite() -> bool:
    return db.engine.dialect.name == "sqlite"


@contextmanager
def transaction() -> Iterator[None]:
    """Commit on leaving, or roll back on an exception. Inside another transaction, join it.

    Loaded objects are read afresh inside it. Keep it to about 100 ms and never span a network call:
    SQLite has one writer at a time.
    """
    session = db.session()
    if _AFTER_COMMIT in session.info:
        yield
        session.flush()
        return
    if session.new or session.dirty or session.deleted:
        raise RuntimeError("An object was changed outside transaction().")
    session.rollback()
    callbacks: list[Callable[[], None]] = []
    session.info[_AFTER_COMMIT] = callbacks
    try:
        if is_sqlite():
            # A reader that turns writer fails at once if anyone committed in between, so lock first.
            session.connection().exec_driver_sql("BEGIN IMMEDIATE")
        else:
            # Or a machine that froze or was cut off would keep its locks for hours, and the sweeper wait on them.
            limit = round(_IDLE_LEASES * current_settings().lease_seconds * 1000)
            session.connection().exec_driver_sql(f"SET LOCAL idle_in_transaction_session_timeout = {limit}")
        yield
        session.commit()
    except BaseException:
        session.rollback()
        raise
    finally:
        del session.info[_AFTER_COMMIT]
    for callback in callbacks:
        callback()


def after_commit(callback: Callable[[], None]) -> None:
    """Call once the open transaction has committed, or now if none is open."""
    callbacks = db.session.info.get(_AFTER_COMMIT)
    if callbacks is None:
        callback()
    else:
        callbacks.append(callback)


def require_transaction(session: Session, *_: Any) -> None:
    # SQLite would keep such a write and PostgreSQL would lose it.
    if _AFTER_COMMIT not in session.info:
        raise RuntimeError("A write was attempted outside transaction().")


def _guard_statement(state: ORMExecuteState) -> None:
    if state.is_insert or state.is_update or state.is_delete:
        require_transaction(state.session)


event.listen(db.session, "before_flush", require_transaction)
event.listen(db.session, "do_orm_execute", _guard_statement)


def add[AnyModel: Model](row: AnyModel) -> AnyModel:
    """Insert one object now, so that it has its id."""
    db.session.add(row)
    db.session.flush()
    return row


def lock(row: Model) -> None:
    """Read a row again, and keep other writers off it until the transaction ends."""
    db.session.flush()
    # FOR NO KEY UPDATE, so that rows which merely refer to this one can still be inserted.
    db.session.refresh(row, with_for_update={"key_share": True})


def changed_rows(statement: Executable) -> int:
    """Run an INSERT, UPDATE or DELETE that leaves loaded objects as they are, and count its rows."""
    options = {"synchronize_session": False, "preserve_rowcount": True}
    result = db.session.execute(statement, execution_options=options)
    assert isinstance(result, CursorResult)
    if isinstance(statement, Insert) and isinstance(statement.table, Table):
        note_inserted(statement.table, result.rowcount)
    return result.rowcount


def note_inserted(table: Table, rows: int) -> None:
    if not is_sqlite() and is_analysis_due(db.session(), table, rows):
        db.session.connection().exec_driver_sql(analysis_of(table))
