"""Bringing the database's schema up to date."""

from typing import Any

from sqlalchemy import Connection, Engine, event, inspect, text
from sqlalchemy.exc import DBAPIError
lazy from alembic import command
lazy from alembic.config import Config

from evalbook.platform.outages import cause_of
from evalbook.platform.settings import ASSETS
from evalbook.platform.snapshot import start_from_snapshot
from evalbook.rules.refusal import Refusal

_POSTGRESQL_LOCK = 0x4556414C


def known_revisions() -> list[str]:
    """Oldest first. File names start with the revision, so an ordinary start need not import Alembic."""
    return sorted(path.name.partition("_")[0] for path in (ASSETS / "migrations/versions").glob("[0-9]*.py"))


def alembic_config(connection: Connection) -> Config:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(ASSETS / "migrations").replace("%", "%%"))
    return config


def migrate(engine: Engine, target: str | None = None) -> None:
    """Upgrade in one transaction, so that a failure leaves the database as it was."""
    if engine.dialect.name == "postgresql":
        # Ahead of SQLAlchemy's own first queries, which fail obscurely on SQL_ASCII.
        event.listen(engine, "connect", _require_utf8, insert=True)
    try:
        _upgrade(engine, target)
    except DBAPIError as error:
        raise Refusal("CANNOT_OPEN_DATABASE", f"The database cannot be opened: {cause_of(error)}", status=503) from None


def _require_utf8(connection: Any, _: Any) -> None:
    if (encoding := connection.info.parameter_status("server_encoding")) != "UTF8":
        message = f"This database's encoding is {encoding}. Use one made with ENCODING 'UTF8' TEMPLATE template0."
        raise Refusal("DATABASE_NOT_UTF8", message)


def _upgrade(engine: Engine, target: str | None) -> None:
    known = known_revisions()
    with engine.connect() as connection:
        if target is None:
            start_from_snapshot(connection)
        migrated = inspect(connection).has_table("alembic_version")
        current = connection.scalar(text("SELECT version_num FROM alembic_version")) if migrated else None
        if current == known[-1]:
            return
        if current and current not in known:
            message = "This database was written by a newer EvalBook. Upgrade EvalBook to open it."
            raise Refusal("DATABASE_TOO_NEW", message)

        if engine.dialect.name == "sqlite":
            # SQLite alters a table by copying it, which would set off cascading deletes.
            connection.exec_driver_sql("PRAGMA foreign_keys=OFF")
            connection.exec_driver_sql("BEGIN IMMEDIATE")
        else:
            connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_POSTGRESQL_LOCK})")
        try:
            command.upgrade(alembic_config(connection), target or known[-1])
            connection.commit()
        finally:
            connection.invalidate()
