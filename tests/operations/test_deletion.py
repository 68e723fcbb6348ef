import pytest

from evalbook.accounts.access import operator_as_actor
from evalbook.accounts.projects import create_project
from evalbook.operations.deletion import rows_of_project
from evalbook.operations.schema import tables_in
from evalbook.platform.database import db
from tests.support.api import Api
from tests.support.bundles import verify
from tests.support.everything import fill_with_everything
from tests.support.fake_endpoints import FakeEndpoint
from tests.support.installation import all_rows, fill_project, times_in_files
from tests.support.server import wait_for
from tests.support.site import Site

OF_THE_INSTALLATION = {
    "audit_entries",
    "identities",
    "invitations",
    "memberships",
    "organizations",
    "people",
    "sign_in_attempts",
    "signing_keys",
}


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_deleting_a_project_leaves_nothing_of_it_and_all_of_its_neighbour(start_server, request, database):
    server = start_server("--allow-host", "127.0.0.1", database=database)
    kept = Api(server, server.new_project())
    kept_gate, site = fill_project(kept, "kept words"), Site(server, kept.actor)
    with server.app.app_context():
        doomed = Api(server, operator_as_actor(create_project(kept.actor, "Old"), "Test set-up"))
    far_end = FakeEndpoint(lambda _: {"card_id": 1})
    request.addfinalizer(far_end.stop)
    fill_with_everything(doomed, "a name", far_end)
    gate = fill_project(doomed, "forgotten words " * 2_000)
    doomed.start(gate["suite"], {"a": "forgotten words"}, more=True)
    page = f"/p/{doomed.project_id}/settings/project"
    assert site.post(f"{page}/delete", {"confirmation": "Wrong"}).status_code == 422
    assert site.as_role("member").post(f"{page}/delete", {"confirmation": "Old"}).status_code == 403

    assert "was deleted" in site.post(f"{page}/delete", {"confirmation": "Old"}).text

    assert (site.get(page).status_code, doomed.request("GET", "suites").status_code) == (404, 401)
    wait_for(lambda: len(all_rows(server.database_url)["projects"]) == 2, "the purge")
    left = all_rows(server.database_url)
    assert "forgotten words" not in str(left)
    assert "project.deleted" in [entry["action"] for entry in left.pop("audit_entries")]
    assert "a name" not in str(left)
    wait_for(lambda: not times_in_files(server, "forgotten words"), "the files to be overwritten")
    assert verify(kept, kept.bundle(kept_gate)).cases == 2
    assert site.post("settings/project/delete", {"confirmation": "Support bot"}).status_code == 409


def test_every_table_belongs_to_a_project_or_is_known_not_to(server):
    with server.app.app_context():
        tables = tables_in(db.session.connection())
    assert {table.name for table in tables if rows_of_project(table, 1) is None} == OF_THE_INSTALLATION
