import json
from concurrent.futures import ThreadPoolExecutor

import pytest
import requests

from tests.support.api import EXACT, as_outputs

ONCE = {"Idempotency-Key": "build: 41"}


def test_create_key_makes_a_project_once_and_a_key_each_time(server, evalbook):
    folder = {"EVALBOOK_DATA_DIR": server.data_dir, "EVALBOOK_DATABASE_URL": server.database_url}
    admin, viewer = (
        json.loads(evalbook("admin", "create-key", "--project", "From a script", *more, **folder).stdout)
        for more in ([], ["--role", "viewer"])
    )
    assert admin.keys() == {"key", "project_id", "organization_id"}
    assert admin["project_id"] == viewer["project_id"]

    def save_dataset(made):
        body = {"name": "Sums", "examples": [{"input": "2+2"}]}
        headers = {"Authorization": f"Bearer {made['key']}"}
        return requests.post(f"{server.url}/api/v1/datasets", json=body, headers=headers).status_code

    assert (save_dataset(admin), save_dataset(viewer)) == (201, 403)


def test_create_key_refuses_a_blank_project(evalbook):
    refused = evalbook("admin", "create-key", "--project", " ")
    assert (refused.returncode, refused.stdout) == (2, "")
    assert "Must have 1 to" in refused.stderr


def test_a_member_saves_suites_and_only_an_admin_saves_gates(api):
    member, gate = api.as_role("member"), api.suite_body({"a": "1"}, modes=["release_gate"])
    assert member.create_suite({"a": "1"})["version"] == 1
    assert member.refusal("suites", gate)["status"] == 403
    assert api.post("suites", gate)["version"] == 1


def creating_request(api, path):
    """A body for the route, and a different one."""
    if path == "datasets":
        return [{"name": name, "examples": [{"input": name}]} for name in ("One", "Two")]
    if path == "suites":
        body = api.suite_body({"a": "1"})
        return [body, body | {"checks": [EXACT | {"id": "other"}]}]
    suite = api.create_suite({"a": "1"})
    return [{"suite": {"id": suite["id"]}, "outputs": as_outputs({"a": output})} for output in "12"]


@pytest.mark.parametrize("path", ["datasets", "suites", "evaluations"])
def test_an_idempotency_key_creates_one_thing_however_it_is_repeated(api_on_both, path):
    api = api_on_both
    body, different = creating_request(api, path)
    with ThreadPoolExecutor(6) as pool:
        together = list(pool.map(lambda _: api.post(path, body, headers=ONCE)["id"], range(6)))
    (created,) = api.list(path)

    assert together == [created["id"]] * 6
    assert api.post(path, body, headers=ONCE)["id"] == created["id"]
    refusal = api.refusal(path, different, headers=ONCE)
    assert (refusal["status"], refusal["code"]) == (409, "IDEMPOTENCY_KEY_REUSED")
    assert len(api.list(path)) == 1


def test_an_idempotency_key_belongs_to_its_project_and_a_refusal_does_not_spend_it(api, stranger):
    body = api.suite_body({"a": "1"})
    assert stranger.refusal("suites", body, headers=ONCE)["status"] == 404
    theirs = stranger.post("suites", stranger.suite_body({"a": "1"}), headers=ONCE)
    assert api.post("suites", body, headers=ONCE)["id"] != theirs["id"]
