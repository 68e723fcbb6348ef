import signal
from threading import Event

import pytest
import requests

from tests.support.api import Api
from tests.support.fake_endpoints import FakeEndpoint, echo, start_calling, verdict
from tests.support.server import wait_for

CASES, AT_ONCE = 12, 4
JUDGE = {"id": "answer", "scorer": "judge", "config": {"model": "small", "rubric": "correctness"}}


class Held(FakeEndpoint):
    """A target and a judge that answer only when told to."""

    def __init__(self):
        self.may_answer = Event()
        super().__init__(self.when_told)

    def when_told(self, request):
        self.may_answer.wait()
        return verdict(True) if "messages" in request.json else echo(request)


@pytest.fixture
def held():
    endpoint = Held()
    yield endpoint
    endpoint.may_answer.set()
    endpoint.stop()


def start_both(api, held):
    examples = {f"q{number}": f"q{number}" for number in range(CASES)}
    binding, _ = held.binding(api, concurrency=AT_ONCE), held.model(api, concurrency=AT_ONCE)
    started = [start_calling(api, api.create_suite(examples), binding)]
    started.append(api.start(api.create_suite(examples, [JUDGE]), examples))
    wait_for(lambda: held.at_once == 2 * AT_ONCE, "calls to be under way")
    return started


def has_stopped_answering(server):
    try:
        return not requests.get(f"{server.url}/healthz", timeout=1)
    except requests.RequestException:
        return True


@pytest.mark.parametrize("environment", [{}, {"PATH": ""}], ids=["with Redis", "without Redis"])
@pytest.mark.slow
def test_replies_under_way_at_a_stop_are_stored_and_not_bought_again(start_server, held, environment):
    # A lease this long would hold up the second start, had the first not given it back.
    server = start_server("--workers", "1", "--allow-host", "127.0.0.1", EVALBOOK_LEASE_SECONDS=600, **environment)
    if environment:
        server.redis_url = None
    api = Api(server, server.new_project())
    started = start_both(api, held)

    server.process.terminate()
    wait_for(lambda: has_stopped_answering(server), "the server to begin stopping")
    assert server.process.poll() is None
    held.may_answer.set()

    assert server.process.wait(30) == 0
    assert "Traceback" not in server.log()
    server.start()
    assert [api.report(evaluation)["body"]["verdict"] for evaluation in started] == ["pass", "pass"]
    assert len(held.requests) == 2 * CASES


@pytest.mark.slow
def test_a_second_ctrl_c_does_not_wait_for_calls(start_server, held):
    server = start_server("--workers", "1", "--allow-host", "127.0.0.1")
    start_both(Api(server, server.new_project()), held)
    server.process.send_signal(signal.SIGINT)
    wait_for(lambda: has_stopped_answering(server), "the server to begin stopping")

    server.process.send_signal(signal.SIGINT)

    assert server.process.wait(10) == 0
