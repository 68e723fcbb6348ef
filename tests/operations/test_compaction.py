import sqlite3
from contextlib import closing

from evalbook.accounts.access import operator_as_actor
from evalbook.accounts.projects import create_project, ensure_project
from evalbook.operations import deletion
from evalbook.platform.app import create_base_app
from evalbook.platform.database import db
from evalbook.platform.settings import Settings


def test_compacting_shrinks_the_file_and_says_when_a_reader_is_in_the_way(evalbook, tmp_path):
    assert evalbook("admin", "create-key", "--project", "Kept").returncode == 0
    path = tmp_path / "data/evalbook.db"
    with closing(sqlite3.connect(path, isolation_level=None)) as other:
        other.execute("PRAGMA wal_autocheckpoint=0")
        other.executescript("CREATE TABLE large AS SELECT zeroblob(5000000); PRAGMA wal_checkpoint; DROP TABLE large")
        assert other.executescript("BEGIN").execute("SELECT name FROM projects").fetchall() == [("Kept",)]
        log_bytes = path.with_suffix(".db-wal").stat().st_size

        refused = evalbook("admin", "compact")

        assert (refused.returncode, "A reader" in refused.stderr) == (3, True), refused.stderr
        assert (path.stat().st_size > 5e6, path.with_suffix(".db-wal").stat().st_size) == (True, log_bytes)
        other.execute("COMMIT")

        assert evalbook("admin", "compact").returncode == 0

        assert sum(file.stat().st_size for file in path.parent.iterdir()) < 2e6
        assert other.execute("SELECT name FROM projects").fetchall() == [("Kept",)]


def test_a_purge_stays_due_until_its_erasure_is_noted(tmp_path, monkeypatch):
    due_then = []
    monkeypatch.setattr(deletion, "enqueue", lambda *_: None)
    monkeypatch.setattr(deletion, "note_erasure", lambda: due_then.extend(deletion.deleted_projects()))
    with create_base_app(Settings(tmp_path, f"sqlite:///{tmp_path}/evalbook.db")).app_context():
        doomed = operator_as_actor(create_project(operator_as_actor(ensure_project("Kept"), "Test"), "Old"), "Test")
        deletion.delete_project(doomed, "Old")

        deletion.purge_project(doomed.project_id)

        assert (due_then, deletion.deleted_projects()) == ([doomed.project_id], [])
        db.engine.dispose()
