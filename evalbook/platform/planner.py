"""Keeping PostgreSQL's planner aware of rows that arrive in bulk.

Until a table is analyzed, the planner takes a new dataset or evaluation for one row, and then reads all of its rows
for each look-up. Autovacuum comes a minute or more too late for that.
"""

from sqlalchemy import Table, UniqueConstraint
from sqlalchemy.orm import Session

_FIRST_ROWS, _GROWTH = 10_000, 4


def is_analysis_due(session: Session, table: Table, inserted: int) -> bool:
    """Counts what one request or job has inserted. It is due each time that has grown severalfold."""
    counts = session.info.setdefault("inserted", {})
    total, due_at = counts.get(table.name, (0, _FIRST_ROWS))
    total += inserted
    counts[table.name] = (total, total * _GROWTH if total >= due_at else due_at)
    return bool(total >= due_at)


def analysis_of(table: Table) -> str:
    """Only the columns that rows are looked up by, so that users' long values are not read."""
    unique = [constraint for constraint in table.constraints if isinstance(constraint, UniqueConstraint)]
    keyed = [*table.primary_key.columns, *(column for key in unique for column in key.columns)]
    keyed += (column for index in table.indexes for column in index.columns)
    columns = ", ".join(sorted({f'"{column.name}"' for column in keyed}))
    return f'ANALYZE (SKIP_LOCKED) "{table.name}" ({columns})'
