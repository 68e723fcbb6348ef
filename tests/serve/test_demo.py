import json

import pytest
import requests

from evalbook.platform.discovery import modules_of
from tests.support.installation import all_rows
from tests.support.server import wait_for
from tests.support.visitor import Visitor, link_in

STORY = [("prompt v1", "fail"), ("prompt v2", "fail"), ("prompt v3", "pass"), ("release of prompt v3", "pass")]


def key_for(server, evalbook, project):
    its_own = {"EVALBOOK_DATA_DIR": server.data_dir, "EVALBOOK_DATABASE_URL": server.database_url}
    made = evalbook("admin", "create-key", "--project", project, **its_own)
    return {"Authorization": f"Bearer {json.loads(made.stdout)['key']}"}


def story(server, key):
    evaluations = requests.get(f"{server.url}/api/v1/evaluations?suite_id=1", headers=key).json()["items"]
    return [(evaluation["label"], evaluation["verdict"]) for evaluation in reversed(evaluations)]


def sizes(server):
    rows = all_rows(server.database_url)
    return {name: len(rows[name]) for name in ("suites", "evaluations", "experiments", "traces", "proposals")}


def wait_for_demo(server):
    def finished():
        assert "Traceback" not in server.log(), server.log()
        return len(json.loads((server.data_dir / "demo.json").read_text())["finished_steps"])

    wait_for(lambda: finished() == len(modules_of("evalbook.demo")), "the demo")


@pytest.mark.slow
def test_a_newcomer_is_led_to_the_demo_which_is_added_once(start_server, evalbook):
    server = start_server("--demo", "--workers", "1")
    newcomer = Visitor(server)
    welcome = newcomer.join(link_in(server.log()), "first@example.com").text
    assert 'href="/p/2/">Look around the demo' in welcome
    assert 'href="/p/1/">Start with my own data' in welcome
    wait_for_demo(server)
    key = key_for(server, evalbook, "Demo")
    assert story(server, key) == STORY
    before = sizes(server)
    gate = requests.get(f"{server.url}/api/v1/evaluations/4/report", headers=key).json()["body"]
    assert (gate["mode"], gate["checks"][0]["counts"]["pass"]) == ("release_gate", 38)

    # As if the project was renamed, and the first start had ended just before noting its steps.
    newcomer.submit("/p/2/settings/project/name", {"name": "Sample"})
    server.stop()
    progress = server.data_dir / "demo.json"
    progress.write_text(json.dumps(json.loads(progress.read_text()) | {"finished_steps": []}))
    server.start()
    wait_for_demo(server)

    assert story(server, key) == STORY
    assert sizes(server) == before
    assert newcomer.get("/p/3/").status_code == 404

    newcomer.submit("/p/2/settings/project/delete", {"confirmation": "Sample"})
    wait_for(lambda: not any(sizes(server).values()), "the purge")
    server.stop()
    server.start()
    assert [project["name"] for project in all_rows(server.database_url)["projects"] if not project["deleted_at"]] == [
        "Default"
    ]
    assert "Traceback" not in server.log()


def test_without_redis_it_says_so_and_still_evaluates(start_server, evalbook, tmp_path):
    # The clean-up after the server needs `rm`.
    (tmp_path / "rm").symlink_to("/bin/rm")
    server = start_server("--demo", PATH=tmp_path)
    assert len([line for line in server.log().splitlines() if "redis" in line]) == 1
    wait_for_demo(server)
    key = key_for(server, evalbook, "Demo")
    assert story(server, key) == STORY

    body = {"suite": {"id": 1}, "label": "one output", "outputs": [{"example_id": "q01", "output": "I guarantee it."}]}
    requests.post(f"{server.url}/api/v1/evaluations", json=body, headers=key).raise_for_status()
    wait_for(lambda: story(server, key)[-1] == ("one output", "fail"), "the report")
