import signal
import stat
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
import requests

from tests.support.api import Api
from tests.support.machines import SeveralMachines
from tests.support.server import is_alive, wait_for


def evaluates(server, actor):
    api = Api(server, actor)
    return api.evaluate(api.create_suite({"a": "1"}), {"a": "1"})["verdict"] == "pass"


def own_children(server):
    """All but the shell that cleans up after them."""
    children = psutil.Process(server.process.pid).children()
    with suppress(psutil.NoSuchProcess):
        return [child for child in children if is_alive(child) and child.cmdline()[:1] != ["/bin/sh"]]
    return []


def test_a_ready_server_is_healthy_and_keeps_its_files_to_itself(server_on):
    server = server_on("sqlite")
    assert requests.get(f"{server.url}/healthz").json() == {"status": "ok"}
    redis_folder = Path(server.redis_url.removeprefix("unix://")).parent
    private = [server.data_dir, redis_folder, server.data_dir / "secret.key", *server.data_dir.glob("evalbook.db*")]
    assert [path for path in private if stat.S_IMODE(path.stat().st_mode) & 0o077] == []
    (redis,) = [child for child in server.children() if "redis" in child.name()]
    assert redis.net_connections("inet") == []


@pytest.mark.slow
def test_killed_children_are_started_again(start_server):
    server = start_server("--workers", "1")
    actor, before = server.new_project(), own_children(server)
    assert len(before) == 5, "Redis, web, the sweeper and two workers"
    for child in before:
        child.kill()

    wait_for(lambda: len(set(own_children(server)) - set(before)) == 5, "new children")
    assert evaluates(server, actor)
    for name in ("redis", "web", "sweeper", "urgent worker", "worker"):
        assert f"The {name} process ended. Starting it again." in server.log()


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL], ids=lambda ending: ending.name)
@pytest.mark.slow
def test_nothing_is_left_behind(start_server, ending):
    server = start_server("--workers", "1")
    assert evaluates(server, server.new_project())
    children, private_folder = server.children(), Path(server.redis_url.removeprefix("unix://")).parent

    server.process.send_signal(ending)

    assert server.process.wait(30) == (0 if ending == signal.SIGTERM else -ending)
    wait_for(lambda: not any(map(is_alive, children)), "the children to end", seconds=20)
    assert not private_folder.exists()
    assert "Traceback" not in server.log()


def test_a_port_in_use_is_named_with_a_way_out(server, evalbook):
    refused = evalbook("serve", "--port", server.port)
    assert refused.returncode == 2
    assert refused.stderr.startswith(f"Error: Cannot listen on 127.0.0.1:{server.port}: Address already in use.")
    assert "--port" in refused.stderr


def test_separate_parts_ask_for_redis(evalbook):
    refused = evalbook("worker")
    assert (refused.returncode, "EVALBOOK_REDIS_URL" in refused.stderr) == (2, True)


@pytest.mark.slow
def test_web_and_worker_run_separately(tmp_path, postgresql, request):
    web = SeveralMachines(tmp_path, postgresql.new_database())
    request.addfinalizer(web.stop)
    api = Api(web, web.new_project())
    evaluation = api.start(api.create_suite({"a": "1"}), {"a": "1"})
    assert api.get(f"evaluations/{evaluation['id']}")["status"] == "queued"

    web.add_worker()

    assert api.report(evaluation)["body"]["verdict"] == "pass"
