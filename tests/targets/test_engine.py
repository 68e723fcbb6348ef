import threading
import time
from collections import Counter, defaultdict

from sqlalchemy import select

from evalbook.evaluations.models import Case, Output
from evalbook.platform.database import db
from evalbook.targets.shares import fair_shares
from tests.support.api import EXACT, Api
from tests.support.fake_endpoints import Response, echo, start_calling, verdict
from tests.support.server import kill_workers, wait_for


def numbers(count):
    return {str(number): str(number) for number in range(count)}


def after(seconds, answer=echo):
    return lambda request: time.sleep(seconds) or answer(request)


def test_each_repeat_is_one_call_with_an_id_of_its_own(api, endpoint):
    fake = endpoint()
    suite, binding = api.create_suite({"a": "a"}), fake.binding(api)
    for _ in range(2):
        assert api.report(start_calling(api, suite, binding, repeats=5))["body"]["checks"][0]["counts"]["pass"] == 5
    assert sorted(request.json["repeat"] for request in fake.requests[:5]) == [1, 2, 3, 4, 5]
    assert len(fake.requests) == len({request.id for request in fake.requests}) == 10


def test_429_and_503_are_waited_out_under_the_same_id(api, endpoint):
    seen = defaultdict(list)

    def answer(request):
        status = int(request.json["input"])
        seen[request.id].append(time.monotonic())
        return echo(request) if len(seen[request.id]) > 1 else Response(status=status, headers={"Retry-After": "1"})

    fake = endpoint(answer)
    report = api.report(start_calling(api, api.create_suite({"429": "429", "503": "503"}), fake.binding(api)))
    assert report["body"]["verdict"] == "pass"
    assert [second - first >= 1 for first, second in seen.values()] == [True, True]


def test_an_endpoint_that_stays_unavailable_is_given_up(api, endpoint):
    fake = endpoint(lambda _: Response(status=503, headers={"retry-after-ms": "1"}))
    report = api.report(start_calling(api, api.create_suite({"a": "a"}), fake.binding(api)))["body"]
    assert (report["verdict"], len(fake.requests)) == ("error", 4)


def test_it_slows_down_to_what_the_endpoint_takes(api, endpoint):
    fake = endpoint(lambda r: Response(status=429, headers={"retry-after-ms": "5"}) if fake.at_once > 4 else slow(r))
    slow = after(0.02)
    report = api.report(start_calling(api, api.create_suite(numbers(100)), fake.binding(api, concurrency=32)))
    assert report["body"]["verdict"] == "pass"
    assert 100 < len(fake.requests) < 200


def test_a_bad_key_or_an_empty_quota_stops_everything_with_the_reason(api, endpoint):
    suite = api.create_suite(numbers(200))
    for cause, reply in (("401", Response(status=401)), ("quota", Response({"type": "insufficient_quota"}, 429))):
        fake = endpoint(lambda _, reply=reply: reply)
        report = api.report(start_calling(api, suite, fake.binding(api, concurrency=2)))["body"]
        assert (report["ending"], report["verdict"]) == ("failed", "error")
        assert cause in report["ending_reason"]
        assert len(fake.requests) <= 2


def test_waiting_evaluations_hold_up_no_other_and_can_be_cancelled(api, endpoint):
    released = threading.Event()
    limited = endpoint(lambda _: Response(status=429, headers={"Retry-After": "500"}))
    stuck = endpoint(lambda request: released.wait(100) and echo(request))
    suite, bindings = api.create_suite(numbers(3)), [limited.binding(api), *[stuck.binding(api, concurrency=1)] * 4]
    waiting = [start_calling(api, suite, binding) for binding in bindings]
    wait_for(lambda: limited.requests and stuck.requests)
    assert api.evaluate(suite, numbers(3))["verdict"] == "pass"
    overdue = start_calling(api, suite, bindings[0])
    api.let_deadline_pass(overdue)
    assert "deadline" in api.report(overdue)["body"]["ending_reason"]

    for evaluation in waiting:
        api.post(f"evaluations/{evaluation['id']}/cancel")
    assert {api.report(evaluation)["body"]["ending"] for evaluation in waiting} == {"cancelled"}
    assert len(stuck.requests) == 1
    released.set()


def test_a_limit_holds_across_evaluations(api_on_both, endpoint):
    api, fake = api_on_both, endpoint(after(0.03))
    suite, binding = api.create_suite(numbers(60)), fake.binding(api, concurrency=6)
    evaluations = [start_calling(api, suite, binding) for _ in range(3)]
    assert api.post(f"bindings/{binding['id']}/test")["output"] == "Say hello."
    assert [api.report(evaluation)["body"]["verdict"] for evaluation in evaluations] == ["pass"] * 3
    assert (len(fake.requests), fake.most_at_once) == (181, 6)


def test_a_limit_is_divided_fairly_and_in_turns():
    assert fair_shares(64, {1: 64, 2: 64, 3: 2}, 0) == {1: 31, 2: 31, 3: 2}
    assert [fair_shares(1, {1: 1, 2: 1}, turn) for turn in (0, 1)] == [{1: 1, 2: 0}, {1: 0, 2: 1}]


def test_killed_workers_lose_no_case_and_buy_no_stored_output_again(start_server, endpoint):
    server = start_server("--allow-host", "127.0.0.1", EVALBOOK_LEASE_SECONDS=2)
    api, resumed = Api(server, server.new_project()), threading.Event()
    target = endpoint(lambda request: (int(request.json["input"]) < 20 or resumed.wait(100)) and echo(request))
    judge = endpoint(lambda _: resumed.wait(100) and verdict(True))
    judge.model(api)
    check = {"id": "judged", "scorer": "judge", "config": {"model": "small", "rubric": "relevance"}}
    evaluation = start_calling(api, api.create_suite(numbers(60), [EXACT, check]), target.binding(api))

    def stored():
        with server.app.app_context():
            return set(db.session.scalars(select(Case.key).join(Output)))

    wait_for(lambda: len(stored()) == 20 and target.at_once == judge.at_once == 8)
    kill_workers(server)
    resumed.set()

    report = api.report(evaluation)["body"]
    assert [check["counts"]["pass"] for check in report["checks"]] == [60, 60]
    calls = Counter(int(request.json["input"]) for request in target.requests)
    assert sorted(key for key, count in calls.items() if count > 1) == list(range(20, 28))
    assert [len({request.id for request in fake.requests}) for fake in (target, judge)] == [60, 60]
    assert len(judge.requests) == 68
