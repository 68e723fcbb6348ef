"""The tables as the database itself lists them, so that a new one is never forgotten."""

from sqlalchemy import Connection, MetaData, Table


def tables_in(connection: Connection) -> list[Table]:
    """Each comes after the tables that it refers to."""
    metadata = MetaData()
    metadata.reflect(connection)
    return [table for table in metadata.sorted_tables if table.name != "alembic_version"]
