import shutil
import sqlite3
from contextlib import closing
from io import BytesIO

import pytest
from sqlalchemy import NullPool, create_engine

from evalbook.accounts.keys import key_as_actor
from evalbook.application import create_api_app
from evalbook.evaluations.read import get_evaluation
from evalbook.operations.schema import tables_in
from evalbook.platform.migrate import known_revisions, migrate
from evalbook.platform.settings import Settings
from evalbook.reports.bundle import stream_bundle
from evalbook.reports.read import report_of
from evalbook.reports.signing import private_signing_key
from evalbook.reports.verify import NotIntact, verify_bundle
from evalbook.rules.signatures import read_public_key
from tests.support.api import Api
from tests.support.bundles import verify
from tests.support.installation import all_rows, fill_project

STORED = ("projects", "api_keys", "examples", "suite_versions", "outputs", "results", "reports", "spans", "bindings")


@pytest.fixture
def filled(start_server):
    """A running SQLite installation's admin key, and a gate report in it."""
    server = start_server("--allow-host", "127.0.0.1")
    api = Api(server, server.new_project())
    gate = fill_project(api, "é kept")
    # A refused admission uses up an id.
    api.refusal("evaluations", {"suite": {"id": gate["suite"]["id"]}, "outputs": [{"example_id": "?", "output": 1}]})
    return api, gate


def succeeded(result):
    assert result.returncode == 0, result.stderr
    return result.stdout


def stored(database_url):
    rows = all_rows(database_url)
    assert all(rows[name] for name in STORED)
    return {name: rows[name] for name in STORED}


def test_a_running_installation_goes_through_backups_and_both_databases_whole(
    filled, evalbook, postgresql, start_server, tmp_path
):
    api, gate = filled
    before, first_url, second_url = (
        stored(api.server.database_url),
        postgresql.new_database(),
        postgresql.new_database(),
    )
    on_postgresql = {"EVALBOOK_DATA_DIR": tmp_path / "first", "EVALBOOK_DATABASE_URL": first_url}

    succeeded(evalbook("admin", "backup", "one.zip", EVALBOOK_DATA_DIR=api.server.data_dir))
    succeeded(evalbook("admin", "restore", "one.zip", **on_postgresql))
    succeeded(evalbook("admin", "backup", "two.zip", **on_postgresql))
    succeeded(evalbook("admin", "restore", "two.zip"))
    succeeded(evalbook("admin", "move-to-postgresql", second_url))

    assert (tmp_path / "one.zip").stat().st_mode & 0o077 == 0
    assert stored(second_url) == before
    assert all_rows(second_url) == all_rows(first_url)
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

    for cause, result in refusals.items():
        assert (result.returncode, cause in result.stderr) == (2, True), result.stderr


def test_a_data_folder_at_every_earlier_migration_opens_whole_and_its_report_verifies(filled, tmp_path):
    api, gate = filled
    rows = all_rows(api.server.database_url)
    for revision in known_revisions()[:-1]:
        folder = tmp_path / revision
        folder.mkdir()
        shutil.copy(api.server.data_dir / "secret.key", folder)
        url = f"sqlite:///{folder}/evalbook.db"
        engine = create_engine(url, poolclass=NullPool)
        migrate(engine, revision)
        with engine.begin() as connection:
            for table in tables_in(connection):
                for row in rows[table.name]:
                    connection.execute(table.insert(), {name: row[name] for name in table.columns.keys()})  # noqa: SIM118
        before = all_rows(url)

        with create_api_app(Settings(folder, url)).app_context():
            report = report_of(get_evaluation(key_as_actor(api.key), gate["evaluation_id"]))
            verified = verify_bundle(BytesIO(b"".join(stream_bundle(report))), private_signing_key().public_key())

        after = all_rows(url)
        assert (verified.cases, verified.cases_not_scored_again) == (2, 0)
        for name, old_rows in before.items():
            assert all(old.items() <= new.items() for old, new in zip(old_rows, after[name], strict=True))


def test_a_database_from_a_newer_release_is_refused_untouched(evalbook, tmp_path):
    succeeded(evalbook("admin", "signing-key"))
    path = tmp_path / "data/evalbook.db"
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        database.execute("UPDATE alembic_version SET version_num = '9999'")
    before = path.read_bytes()

    refused = evalbook("serve", "--port", "0")

    assert (refused.returncode, "newer EvalBook" in refused.stderr) == (2, True)
    assert path.read_bytes() == before


def test_after_a_rotation_each_report_verifies_with_the_key_that_it_names(filled, evalbook):
    api, gate = filled
    old_id = api.report({"id": gate["evaluation_id"]})["signature"]["key_id"]

    new_pem = succeeded(evalbook("admin", "rotate-signing-key", EVALBOOK_DATA_DIR=api.server.data_dir))

    assert api.request("GET", "signing-key").text == new_pem
    assert verify(api, api.bundle(api.evaluate(gate["suite"], {"a": "?"}))).cases == 2
    old_key = read_public_key(api.request("GET", "signing-key", params={"key_id": old_id}).content)
    assert verify_bundle(BytesIO(api.bundle(gate)), old_key).cases == 2
    with pytest.raises(NotIntact, match=old_id):
        verify(api, api.bundle(gate))
