"""Copying every row from one database to another, of either kind."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from sqlalchemy import Connection, Engine, NullPool, Table, create_engine, select, text
from sqlalchemy.exc import DBAPIError

from evalbook.operations.schema import tables_in
from evalbook.platform.database import engine_options
from evalbook.platform.migrate import migrate
from evalbook.rules.refusal import Refusal

_ROWS_AT_ONCE = 500


@contextmanager
def opened(url: str) -> Iterator[Engine]:
    """A database other than the application's own, with its schema up to date."""
    engine = create_engine(url, poolclass=NullPool, **engine_options(url))
    try:
        migrate(engine)
        yield engine
    finally:
        engine.dispose()


def _require_empty(connection: Connection, tables: Iterable[Table]) -> None:
    for table in tables:
        if connection.execute(select(table).limit(1)).first():
            message = "That database already holds EvalBook data, which is never overwritten. Use an empty one."
            raise Refusal("DATABASE_NOT_EMPTY", message)


def copy_database(source: Engine, target: Engine) -> int:
    """Copy one moment's state, all of it or none, while the source stays in use. Returns the number of rows."""
    with source.connect() as reader, target.connect() as writer:
        on_sqlite = [connection.dialect.name == "sqlite" for connection in (reader, writer)]
        reader.exec_driver_sql("BEGIN" if on_sqlite[0] else "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        if on_sqlite[1]:
            writer.exec_driver_sql("BEGIN IMMEDIATE")
        targets, rows = {table.name: table for table in tables_in(writer)}, 0
        # Both are at the same migration, so a table that only one has is somebody else's, such as an extension's.
        tables = [table for table in tables_in(reader) if table.name in targets]
        _require_empty(writer, (targets[table.name] for table in tables))
        for table in tables:
            # In key order, so that a row that refers to an earlier one of its table finds it there.
            query = select(table).order_by(*table.primary_key).execution_options(yield_per=_ROWS_AT_ONCE)
            for chunk in reader.execute(query).partitions():
                _write(writer, targets[table.name], table.columns.keys(), chunk)
                rows += len(chunk)
            if last_id := _last_id(reader, table):
                _continue_ids(writer, table, last_id)
        writer.commit()
    return rows


def _write(writer: Connection, table: Table, columns: list[str], rows: Any) -> None:
    if writer.dialect.name == "sqlite":
        writer.execute(table.insert(), [dict(zip(columns, row, strict=True)) for row in rows])
        return
    names, driver = ", ".join(f'"{name}"' for name in columns), writer.connection.driver_connection
    assert driver
    try:
        with driver.cursor() as cursor, cursor.copy(f'COPY "{table.name}" ({names}) FROM STDIN') as copy:
            for row in rows:
                copy.write_row(row)
    except driver.Error as error:
        # As SQLAlchemy would have raised it, so that an outage is known for one.
        raise DBAPIError(None, None, error) from None


def _last_id(reader: Connection, table: Table) -> int | None:
    """The highest id ever given out, which a deleted row may have had."""
    if "id" not in table.columns:
        return None
    query = (
        "SELECT seq FROM sqlite_sequence WHERE name = :name"
        if reader.dialect.name == "sqlite"
        else "SELECT pg_sequence_last_value(pg_get_serial_sequence(:name, 'id'))"
    )
    last_id: int | None = reader.scalar(text(query), {"name": table.name})
    return last_id


def _continue_ids(writer: Connection, table: Table, last_id: int) -> None:
    values = {"name": table.name, "last": last_id}
    if writer.dialect.name == "sqlite":
        writer.execute(text("DELETE FROM sqlite_sequence WHERE name = :name"), values)
        writer.execute(text("INSERT INTO sqlite_sequence (name, seq) VALUES (:name, :last)"), values)
    else:
        writer.execute(text("SELECT setval(pg_get_serial_sequence(:name, 'id'), :last)"), values)
