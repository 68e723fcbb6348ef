from redis import Redis
from sqlalchemy import func, select

from evalbook.evaluations.models import Case, CaseResult
from evalbook.platform.database import db
from tests.support.api import EXACT, Api
from tests.support.server import kill_workers, wait_for

EXAMPLES = 8_000
CHECKS = [EXACT | {"min_pass_rate": 0.5}, {"id": "close", "scorer": "token_f1", "required": False}]


def flush_redis(server):
    Redis.from_url(server.redis_url).flushall()


def struck_in_mid_run(api, suite, faults):
    """An evaluation that still had cases to score after the faults. One that outran them is tried again."""
    outputs = {n: f"answer {n}" if n % 4 else "wrong" for n in range(1, EXAMPLES + 1)}

    def attempt():
        evaluation = api.start(suite, outputs)
        wait_for(lambda: done(api, evaluation), every=0.005)
        for fault in faults:
            fault(api.server)
        return done(api, evaluation) < EXAMPLES and evaluation

    return wait_for(attempt, "a fault to land in mid-run", seconds=300)


def done(api, evaluation):
    return api.get(f"evaluations/{evaluation['id']}")["progress"]["done"]


def test_a_fault_in_mid_run_changes_no_result_and_needs_no_help(start_server):
    server = start_server(EVALBOOK_LEASE_SECONDS=2)
    api = Api(server, server.new_project())
    suite = api.create_suite([{"expected": f"answer {number}"} for number in range(1, EXAMPLES + 1)], CHECKS)

    for faults in ([kill_workers], [flush_redis], [kill_workers, flush_redis]):
        evaluation = struck_in_mid_run(api, suite, faults)

        body = api.report(evaluation)["body"]
        assert (body["ending"], body["verdict"], done(api, evaluation)) == ("completed", "pass", EXAMPLES), faults
        assert [(c["counts"]["pass"], c["counts"]["fail"]) for c in body["checks"]] == [(6_000, 2_000)] * 2, faults
        with server.app.app_context():
            stored = select(func.count()).select_from(CaseResult).join(Case).filter_by(evaluation_id=evaluation["id"])
            assert db.session.scalar(stored) == 2 * EXAMPLES, faults
