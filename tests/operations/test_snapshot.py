import sqlite3

from sqlalchemy import create_engine

from evalbook.platform.migrate import known_revisions, migrate
from evalbook.platform.snapshot import start_from_snapshot


def test_a_new_database_is_what_the_migrations_would_make(tmp_path):
    migrated, started = (create_engine(f"sqlite:///{tmp_path / name}") for name in ("migrated", "started"))
    migrate(migrated, known_revisions()[-1])
    for _ in range(2):
        with started.connect() as connection:
            start_from_snapshot(connection)

    wanted, got = (list(sqlite3.connect(tmp_path / name).iterdump()) for name in ("migrated", "started"))
    assert got == wanted, "Run scripts/snapshot-schema."
