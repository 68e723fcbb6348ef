from contextlib import suppress

import psutil
import pytest
from redis import Redis
from rq import Worker
from sqlalchemy import func, select

from evalbook.evaluations.models import CaseResult
from evalbook.platform.database import db
from tests.support.api import EXACT, Api
from tests.support.server import wait_for

EXAMPLES = 20_000
CHECKS = [EXACT | {"min_pass_rate": 0.5}, {"id": "close", "scorer": "token_f1", "required": False}]


def kill_workers(server):
    """Returns how many were at work."""
    workers = Worker.all(Redis.from_url(server.redis_url), serializer="json")
    own = {child.pid: child for child in server.children()}
    for worker in workers:
        with suppress(KeyError, psutil.NoSuchProcess):
            own[worker.pid].kill()
    return sum(worker.get_state() == "busy" for worker in workers)


def flush_redis(server):
    return Redis.from_url(server.redis_url).flushall()


@pytest.mark.parametrize("faults", [[kill_workers], [flush_redis], [kill_workers, flush_redis]])
def test_a_fault_in_mid_run_changes_no_result_and_needs_no_help(start_server, faults):
    server = start_server(EVALBOOK_LEASE_SECONDS=2)
    api = Api(server, server.new_project())
    suite = api.create_suite([{"expected": f"answer {number}"} for number in range(1, EXAMPLES + 1)], CHECKS)
    evaluation = api.start(suite, {n: f"answer {n}" if n % 4 else "wrong" for n in range(1, EXAMPLES + 1)})

    def done():
        return api.get(f"evaluations/{evaluation['id']}")["progress"]["done"]

    wait_for(done)
    assert all(fault(server) for fault in faults)
    assert api.refusal(f"evaluations/{evaluation['id']}/report", method="GET")["code"] == "REPORT_NOT_READY"

    body = api.report(evaluation)["body"]
    assert (body["ending"], body["verdict"], done()) == ("completed", "pass", EXAMPLES)
    assert [(c["counts"]["pass"], c["counts"]["fail"]) for c in body["checks"]] == [(15_000, 5_000)] * 2
    with server.app.app_context():
        assert db.session.scalar(select(func.count()).select_from(CaseResult)) == 2 * EXAMPLES
