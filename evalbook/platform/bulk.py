"""Many rows at a time: short writes and flat memory, however large the whole."""

import gc
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import Any

from sqlalchemy import ColumnElement, Row, Select, Table, delete, select, tuple_
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.orm import InstrumentedAttribute

from evalbook.platform.columns import Model
from evalbook.platform.database import changed_rows, db, is_sqlite, note_inserted, require_transaction, transaction

CHUNK_ROWS = 5_000
CHUNK_CHARACTERS = 8_000_000


def chunks[Item](items: Iterable[Item], size_of: Callable[[Item], int]) -> Iterator[list[Item]]:
    """Groups that one short transaction can write."""
    chunk: list[Item] = []
    size = 0
    for item in items:
        chunk.append(item)
        size += size_of(item)
        if len(chunk) == CHUNK_ROWS or size > CHUNK_CHARACTERS:
            yield chunk
            chunk, size = [], 0
            free_spent_statements()
    if chunk:
        yield chunk


def free_spent_statements() -> None:
    """Each is a cycle of a few objects that holds all its values: too few to wake the collector."""
    gc.collect(0)


def execute_many(statement: str, rows: Sequence[tuple[Any, ...]]) -> int:
    """Run SQL with `?` placeholders once per row. Going straight to the driver is several times faster."""
    require_transaction(db.session())
    if not rows:
        return 0
    statement = statement if is_sqlite() else statement.replace("?", "%s")
    return db.session.connection().exec_driver_sql(statement, list(rows)).rowcount


def insert_rows(model: type[Model], columns: Sequence[str], rows: Sequence[tuple[Any, ...]]) -> int:
    """Insert plain values, skip rows whose key is already there, and count the new ones."""
    insert = f"INSERT INTO {model.__tablename__} ({_quoted(columns)})"
    if is_sqlite():
        return execute_many(f"{insert} VALUES ({', '.join('?' * len(columns))}) ON CONFLICT DO NOTHING", rows)
    inserted = _execute_over_arrays(f"{insert} SELECT * FROM {{}} ON CONFLICT DO NOTHING", model, columns, rows)
    note_inserted(Model.metadata.tables[model.__tablename__], inserted)
    return inserted


def update_rows(model: type[Model], columns: Sequence[str], rows: Sequence[tuple[Any, ...]]) -> None:
    """Each row holds the new values of `columns`, and then the id of the row to change."""
    table = model.__tablename__
    if is_sqlite():
        execute_many(f"UPDATE {table} SET ({_quoted(columns)}) = ({', '.join('?' * len(columns))}) WHERE id = ?", rows)
    else:
        changes = ", ".join(f'"{column}" = given."{column}"' for column in columns)
        statement = f"UPDATE {table} SET {changes} FROM {{}} WHERE {table}.id = given.id"
        _execute_over_arrays(statement, model, [*columns, "id"], rows)


def _quoted(columns: Sequence[str]) -> str:
    return ", ".join(f'"{column}"' for column in columns)


def _execute_over_arrays(
    statement: str, model: type[Model], columns: Sequence[str], rows: Sequence[tuple[Any, ...]]
) -> int:
    """PostgreSQL takes an array for each column far faster than a statement for each row."""
    require_transaction(db.session())
    if not rows:
        return 0
    types = [model.__table__.columns[column].type.compile(db.engine.dialect) for column in columns]
    arrays = tuple(
        # The driver refuses an array that mixes whole numbers and fractions.
        [value if value is None else float(value) for value in values] if kind == "DOUBLE PRECISION" else list(values)
        for kind, values in zip(types, zip(*rows, strict=True), strict=True)
    )
    given = f"unnest({', '.join(f'%b::{kind}[]' for kind in types)}) AS given({_quoted(columns)})"
    return db.session.connection().exec_driver_sql(statement.format(given), arrays).rowcount


def insert_if_absent(model: type[Model], **values: Any) -> bool:
    """Whether the row is new. A rival's uncommitted insert of the same key is waited for."""
    dialect: Any = sqlite if is_sqlite() else postgresql
    return bool(changed_rows(dialect.insert(model).values(**values).on_conflict_do_nothing()))


def among(column: InstrumentedAttribute[int], numbers: Collection[int]) -> ColumnElement[bool]:
    """IN, or a range where the numbers leave no gap, as a batch's ids seldom do. That is far less SQL to build."""
    low, high = min(numbers, default=0), max(numbers, default=0)
    return column.between(low, high) if len(set(numbers)) == high - low + 1 else column.in_(numbers)


def fetch_rows(query: Select[*tuple[Any, ...]]) -> Sequence[Row[*tuple[Any, ...]]]:
    """Plain rows, without the ORM's cost for each."""
    return db.session.connection().execute(query).all()


def stream_rows(
    query: Select[*tuple[Any, ...]], key: InstrumentedAttribute[int], *, page_rows: int = 1_000
) -> Iterator[Sequence[Row[*tuple[Any, ...]]]]:
    """Pages in the order of `key`, which must be the query's first column. No cursor stays open."""
    page = fetch_rows(query.order_by(key).limit(page_rows))
    while page:
        yield page
        if len(page) < page_rows:
            return
        page = fetch_rows(query.where(key > page[-1][0]).order_by(key).limit(page_rows))


def delete_in_chunks(model: type[Model] | Table, *conditions: ColumnElement[bool]) -> None:
    key = list((model if isinstance(model, Table) else model.__table__).primary_key)
    doomed = select(*key).where(*conditions).limit(CHUNK_ROWS)
    while True:
        with transaction():
            deleted = changed_rows(delete(model).where(tuple_(*key).in_(doomed)))
            # A short chunk does not prove the end: on PostgreSQL, a rival may have taken the same rows first.
            if deleted < CHUNK_ROWS and not db.session.execute(doomed.limit(1)).first():
                return
