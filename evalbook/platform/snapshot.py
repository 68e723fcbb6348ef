"""The schema of a new SQLite database as plain SQL, which is far quicker than importing Alembic and migrating.

CI meets a new data folder on every run. Migrations that are newer than the snapshot are applied as usual.
"""

from sqlalchemy import Connection

from evalbook.platform.settings import ASSETS

SNAPSHOT = ASSETS / "migrations" / "new_sqlite_database.sql"
BETWEEN_STATEMENTS = "\n--\n"


def start_from_snapshot(connection: Connection) -> None:
    """Does nothing unless this is an empty SQLite database."""
    if connection.dialect.name != "sqlite" or not _is_empty(connection):
        return
    connection.exec_driver_sql("BEGIN IMMEDIATE")
    # Another process may have been quicker.
    if _is_empty(connection):
        for statement in SNAPSHOT.read_text().split(BETWEEN_STATEMENTS):
            connection.exec_driver_sql(statement)
    connection.commit()


def _is_empty(connection: Connection) -> bool:
    return connection.exec_driver_sql("SELECT 1 FROM sqlite_master LIMIT 1").scalar() is None
