import shutil
import sqlite3
import zipfile
from contextlib import closing
from io import BytesIO

import psycopg
import pytest
from sqlalchemy import NullPool, create_engine

from evalbook.accounts.keys import key_as_actor
from evalbook.evaluations.read import get_evaluation
from evalbook.operations.schema import tables_in
from evalbook.platform.app import create_base_app
from evalbook.platform.migrate import known_revisions, migrate
from evalbook.platform.settings import Settings
from evalbook.reports.bundle import stream_bundle
from evalbook.reports.read import report_of
from evalbook.reports.signing import private_signing_key
from evalbook.reports.verify import NotIntact, verify_bundle
from evalbook.rules.signatures import read_public_key
from tests.support.api import Api
from tests.support.bundles import verify
from tests.support.everything import fill_with_everything
from tests.support.fake_endpoints import FakeEndpoint
from tests.support.installation import all_rows, fill_project
from tests.support.server import Server
from tests.support.site import Site


@pytest.fixture(scope="module")
def filled(tmp_path_factory):
    """A running SQLite installation with a row of nearly every kind: its admin key, and a gate report in it."""
    server = Server(tmp_path_factory.mktemp("filled"), "--allow-host", "127.0.0.1", database="sqlite")
    far_end = FakeEndpoint(lambda _: {"output": "fine", "card_id": 1})
    try:
        api = Api(server, server.new_project())
        Site(server, api.actor)
        fill_with_everything(Api(server, server.new_project()), "quince", far_end)
        gate = fill_project(api, "é kept")
        # A refused admission uses up an id.
        unknown = [{"example_id": "?", "output": 1}]
        api.refusal("evaluations", {"suite": {"id": gate["suite"]["id"]}, "outputs": unknown})
        yield api, gate
    finally:
        server.stop()
        far_end.stop()


def succeeded(result):
    assert result.returncode == 0, result.stderr
    return result.stdout


def execute(database_url, statement):
    with psycopg.connect(database_url) as connection:
        connection.execute(statement)


def rows_in_backup(path):
    with zipfile.ZipFile(path) as archive:
        return all_rows(f"sqlite:///{archive.extract('evalbook.db', path.with_suffix(''))}")


def test_a_running_installation_goes_through_backups_and_both_databases_whole(
    filled, evalbook, postgresql, start_server, tmp_path
):
    api, gate = filled
    first_url, second_url = postgresql.new_database(), postgresql.new_database()
    # As an extension or a monitoring tool would leave.
    execute(first_url, "CREATE TABLE not_ours AS SELECT 1 AS id")
    on_postgresql = {"EVALBOOK_DATA_DIR": tmp_path / "first?", "EVALBOOK_DATABASE_URL": first_url}

    succeeded(evalbook("admin", "backup", "one.zip", EVALBOOK_DATA_DIR=api.server.data_dir))
    succeeded(evalbook("admin", "restore", "one.zip", **on_postgresql))
    succeeded(evalbook("admin", "backup", "two.zip", **on_postgresql))
    succeeded(evalbook("admin", "restore", "two.zip"))
    succeeded(evalbook("admin", "move-to-postgresql", second_url.replace("postgresql:", "postgres:")))

    assert (tmp_path / "one.zip").stat().st_mode & 0o077 == 0
    before = rows_in_backup(tmp_path / "one.zip")
    assert sum(map(bool, before.values())) > 0.75 * len(before)
    assert all_rows(second_url) == before
    moved = Api.__new__(Api)
    secret = (tmp_path / "data/secret.key").read_text()
    moved.key, moved.server = api.key, start_server(database_url=second_url, EVALBOOK_SECRET_KEY=secret)
    later = moved.evaluate(gate["suite"], {"a": "?"})
    assert later["evaluation_id"] == gate["evaluation_id"] + 2
    assert [verify(api, moved.bundle(body)).cases for body in (gate, later)] == [2, 2]


def test_nothing_is_overwritten_and_a_damaged_backup_restores_nothing(filled, evalbook, postgresql, tmp_path):
    live = {"EVALBOOK_DATA_DIR": filled[0].server.data_dir}
    succeeded(evalbook("admin", "backup", "whole.zip", **live))
    whole = (tmp_path / "whole.zip").read_bytes()
    (tmp_path / "damaged.zip").write_bytes(whole[:500] + bytes(50) + whole[550:])

    refusals = {
        "never replaces": evalbook("admin", "backup", "whole.zip", **live),
        "Stop it first": evalbook("admin", "move-to-postgresql", postgresql.new_database(), **live),
        "not a whole EvalBook backup": evalbook("admin", "restore", "damaged.zip"),
        "not the key of this data": evalbook("admin", "restore", "whole.zip", EVALBOOK_SECRET_KEY="k" * 40),
    }
    succeeded(evalbook("admin", "restore", "whole.zip"))
    refusals["already holds"] = evalbook("admin", "restore", "whole.zip")
    # This folder's key belongs to a database that is elsewhere.
    (key_file := tmp_path / "other/secret.key").parent.mkdir()
    key_file.write_text("k" * 40)
    refusals["another secret key"] = evalbook("admin", "restore", "whole.zip", EVALBOOK_DATA_DIR=key_file.parent)
    assert key_file.read_text() == "k" * 40

    for cause, result in refusals.items():
        assert (result.returncode, cause in result.stderr) == (2, True), result.stderr


def migrate_and_fill(url, revision, rows):
    """Today's rows, in the tables and columns that there were then. Tables that have rows keep them."""
    engine = create_engine(url, poolclass=NullPool)
    migrate(engine, revision)
    with engine.begin() as connection:
        for table in tables_in(connection):
            if rows[table.name] and not connection.execute(table.select().limit(1)).first():
                names = table.columns.keys()
                connection.execute(table.insert(), [{name: row[name] for name in names} for row in rows[table.name]])


def assert_opens_whole(folder, url, api, gate):
    folder.mkdir(exist_ok=True)
    shutil.copy(api.server.data_dir / "secret.key", folder)
    before = all_rows(url)

    with create_base_app(Settings(folder, url)).app_context():
        report = report_of(get_evaluation(key_as_actor(api.key), gate["evaluation_id"]))
        verified = verify_bundle(BytesIO(b"".join(stream_bundle(report))), private_signing_key().public_key())

    after = all_rows(url)
    assert (verified.cases, verified.cases_not_scored_again) == (2, 0)
    for name, old_rows in before.items():
        assert all(old.items() <= new.items() for old, new in zip(old_rows, after[name], strict=True)), name


def test_a_database_at_every_earlier_migration_opens_whole_and_its_report_verifies(filled, postgresql, tmp_path):
    rows, growing_url = all_rows(filled[0].server.database_url), postgresql.new_database()
    for revision in known_revisions()[:-1]:
        url = f"sqlite:///{tmp_path}/{revision}.db"
        migrate_and_fill(url, revision, rows)
        assert_opens_whole(tmp_path, url, *filled)
        # On PostgreSQL, one database meets each migration with rows in every table that it has by then.
        migrate_and_fill(growing_url, revision, rows)
    assert_opens_whole(tmp_path, growing_url, *filled)


def test_wrong_settings_are_named_and_never_look_like_success(evalbook, postgresql, tmp_path):
    in_ascii = postgresql.new_database()
    execute(in_ascii, "UPDATE pg_database SET encoding = 0 WHERE datname = current_database()")
    absent = in_ascii.replace("evalbook@/evalbook", "evalbook:hunter2@/absent")
    (tmp_path / "secret.key").touch()

    def opening(**settings):
        return evalbook("admin", "signing-key", **settings)

    refusals = {
        "Set EVALBOOK_DATABASE_URL": evalbook("worker", EVALBOOK_REDIS_URL=f"unix://{tmp_path}/absent.sock"),
        "database is empty": evalbook("admin", "rotate-signing-key"),
        "does not exist": opening(EVALBOOK_DATABASE_URL=absent),
        "encoding is SQL_ASCII": opening(EVALBOOK_DATABASE_URL=in_ascii),
        "must be like postgresql://": opening(EVALBOOK_DATABASE_URL="evalbook:hunter2@localhost"),
        "must begin with redis://": opening(EVALBOOK_REDIS_URL=":hunter2@localhost"),
        "secret.key needs at least": opening(EVALBOOK_DATA_DIR=tmp_path),
    }

    for cause, result in refusals.items():
        (line,) = result.stderr.splitlines()
        assert (result.returncode > 1, cause in line, "hunter2" in line) == (True, True, False), line


def test_the_database_is_inside_its_data_folder_whatever_that_is_called(evalbook, tmp_path):
    folder = tmp_path / "q3%20evals? é"
    succeeded(evalbook("admin", "signing-key", EVALBOOK_DATA_DIR=folder))
    database = (folder / "evalbook.db").stat()
    assert (list(tmp_path.iterdir()), database.st_size > 0, database.st_mode & 0o077) == ([folder], True, 0)


def test_a_database_from_a_newer_release_is_refused_untouched(evalbook, tmp_path):
    succeeded(evalbook("admin", "signing-key"))
    path = tmp_path / "data/evalbook.db"
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        database.execute("UPDATE alembic_version SET version_num = '9999'")
    before = path.read_bytes()

    refused = evalbook("serve", "--port", "0")

    assert (refused.returncode, "newer EvalBook" in refused.stderr) == (2, True)
    assert path.read_bytes() == before


def test_after_a_rotation_each_report_verifies_with_the_key_that_it_names(start_server, evalbook):
    server = start_server("--workers", "1", "--allow-host", "127.0.0.1")
    gate = fill_project(api := Api(server, server.new_project()), "kept")
    its_own = {"EVALBOOK_DATA_DIR": server.data_dir, "EVALBOOK_DATABASE_URL": server.database_url}
    old_id = api.report({"id": gate["evaluation_id"]})["signature"]["key_id"]

    new_pem = succeeded(evalbook("admin", "rotate-signing-key", **its_own))

    assert api.request("GET", "signing-key").text == new_pem
    assert verify(api, api.bundle(api.evaluate(gate["suite"], {"a": "?"}))).cases == 2
    old_key = read_public_key(api.request("GET", "signing-key", params={"key_id": old_id}).content)
    assert verify_bundle(BytesIO(api.bundle(gate)), old_key).cases == 2
    with pytest.raises(NotIntact, match=old_id):
        verify(api, api.bundle(gate))
