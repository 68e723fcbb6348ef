"""Who gets a task, and whose result counts. Where timing must be exact, the test speaks the runner's protocol."""

from datetime import timedelta
from threading import Thread

import psutil
import pytest
import requests
from sqlalchemy import func, select, update

from evalbook.platform.database import changed_rows, db, transaction
from evalbook.rules.refusal import Refusal
from evalbook.rules.times import now
from evalbook.rules.values import encode
from evalbook.runner import loop
from evalbook.runner.limits import Limits
from evalbook.runner.sandbox import Unisolated
from evalbook.verification.models import Task
from evalbook.verification.tasks import take_back_expired
from tests.support.runner import Repository, Runner, command
from tests.support.server import wait_for

SHA = "a" * 40
SUBJECT = {"kind": "repository_change", "repository_full_name": "acme/api", "commit_sha": SHA}


class Voice:
    """A registered runner that says what the test tells it to."""

    def __init__(self, api, registered="container", says=None):
        self.api, self.isolation = api, says or registered
        self.runner = api.post("runners", {"name": "Scripted", "isolation": registered})
        self.say()

    def post(self, **message):
        headers = {"Authorization": f"Bearer {self.runner['token']}"}
        url = f"{self.api.server.url}/api/v1/runner/exchange"
        return requests.post(url, json={"isolation": self.isolation} | message, headers=headers)

    def say(self, **message):
        response = self.post(**message)
        assert response.ok, response.text
        return response.json()

    def offered(self):
        return self.say(free_slots=1)["tasks"]

    def claim(self):
        (task,) = wait_for(self.offered, "a task")
        return {"id": task["id"], "attempt": task["attempt"]}

    def finish(self, lease, status="pass", commit_sha=SHA):
        self.say(finished=[lease | {"status": status, "commit_sha": commit_sha}])


def start(api, mode="release_gate", check=None, **more):
    if not api.list("repositories"):
        api.post("repositories", {"full_name": "acme/api", "clone_url": "/srv/git/api"})
    suite = api.create_suite(checks=[command("true", check=check)], modes=[mode])
    evaluation = api.start(suite, mode=mode, subject=SUBJECT, **more)
    wait_for(lambda: work(api, evaluation)["waiting"] or api.get(f"evaluations/{evaluation['id']}")["verdict"])
    return evaluation


def work(api, evaluation):
    return api.get(f"evaluations/{evaluation['id']}/commands")


def outcome(api, evaluation):
    (check,) = api.report(evaluation)["body"]["checks"]
    return check["status"], check["assurance"]


def expire_leases(api):
    with api.server.app.app_context():
        with transaction():
            leased = update(Task).where(Task.project_id == api.project_id, Task.runner_id.is_not(None))
            assert changed_rows(leased.values(expires_at=now() - timedelta(seconds=1)))
        take_back_expired()


def test_a_runner_that_lost_its_lease_cannot_write_even_after_claiming_again(api_on_both):
    api = api_on_both
    runner, other, evaluation = Voice(api), Voice(api), start(api)
    old = runner.claim()
    assert (other.offered(), runner.say(held=[old])["stop"]) == ([], [])

    expire_leases(api)
    new = runner.claim()
    runner.finish(old, "pass")
    other.finish(new, "pass")
    assert runner.say(held=[old, new])["stop"] == [old]
    runner.finish(new, "fail")
    runner.finish(new, "pass")

    assert outcome(api, evaluation) == ("fail", "platform_verified")


def test_a_check_that_loses_three_runners_is_an_error(api_on_both):
    runner, evaluation = Voice(api_on_both), start(api_on_both)
    for _ in range(3):
        runner.claim()
        expire_leases(api_on_both)
    assert outcome(api_on_both, evaluation) == ("error", "reported")


@pytest.mark.parametrize("commit_sha", ["b" * 40, None])
def test_a_result_for_another_commit_is_stale(api, commit_sha):
    runner, evaluation = Voice(api), start(api)
    runner.finish(runner.claim(), commit_sha=commit_sha)
    assert outcome(api, evaluation) == ("stale", "reported")


@pytest.mark.parametrize(
    ("registered", "says"), [("development_unisolated", "container"), ("container", "development_unisolated")]
)
def test_a_runner_has_the_lesser_of_its_registration_and_its_word(api, registered, says):
    runner = Voice(api, registered, says)
    for mode, check, status in (
        ("release_gate", None, "unsupported"),
        ("offline", None, "pass"),
        ("offline", {"min_assurance": "reported"}, "unsupported"),
    ):
        evaluation = start(api, mode, check)
        runner.finish(runner.claim())
        assert outcome(api, evaluation) == (status, "development_unisolated")


def test_gate_work_goes_to_an_isolated_runner_whenever_one_is_online(api):
    isolated, laptop = Voice(api), Voice(api, "development_unisolated")
    gate, ordinary = start(api), start(api, "offline")
    assert [task["evaluation_id"] for task in laptop.say(free_slots=5)["tasks"]] == [ordinary["id"]]

    isolated.say(held=[isolated.claim()], leaving=True)

    assert [task["evaluation_id"] for task in laptop.offered()] == [gate["id"]]


def test_a_gate_goes_before_older_work_and_has_a_slot_of_its_own(api):
    runner, _, first, second = Voice(api), start(api, "offline"), start(api), start(api)
    claims = [runner.offered(), runner.say(free_gate_slots=1)["tasks"], runner.say(free_gate_slots=1)["tasks"]]
    assert [[task["evaluation_id"] for task in tasks] for tasks in claims] == [[first["id"]], [second["id"]], []]


def test_a_runner_has_only_its_own_projects_work_and_none_once_revoked(api, stranger):
    own, foreign, evaluation = Voice(api), Voice(stranger), start(api)
    assert foreign.offered() == []
    lease = own.claim()
    foreign.finish(lease)
    assert stranger.refusal(f"runners/{own.runner['id']}", method="DELETE")["status"] == 404

    assert api.request("DELETE", f"runners/{own.runner['id']}").ok

    assert own.post(finished=[lease | {"status": "pass", "commit_sha": SHA}]).status_code == 401
    assert work(api, evaluation) == {"waiting": 1, "running": 0, "runners_online": 0, "waits_for_a_runner": True}
    api.post(f"evaluations/{evaluation['id']}/cancel")


def test_with_no_runner_the_pages_say_so_and_the_deadline_ends_the_wait(api, site):
    waiting, hurried = start(api), start(api)
    api.let_deadline_pass(hurried)
    assert "Waiting for a runner" in site.text(f"evaluations/{waiting['id']}")
    api.post(f"evaluations/{waiting['id']}/cancel")

    body = api.report(hurried)["body"]

    assert (body["ending"], body["verdict"], body["checks"][0]["status"]) == ("failed", "inconclusive", "missing")
    with api.server.app.app_context():
        left = select(func.count()).where(Task.project_id == api.project_id)
        wait_for(lambda: not db.session.scalar(left), "the tasks to be dropped")


def test_large_results_get_through_a_proxy_that_stops_at_a_megabyte(api, tmp_path):
    voice, too_large = Voice(api, "development_unisolated"), []

    def through_proxy(message):
        if len(encode(message).encode()) > 1_000_000:
            too_large.append(message)
            raise Refusal("UNEXPECTED_ANSWER", "The proxy answered 413.", status=502)
        return voice.say(**message)

    test = f"<testcase name='{'😀' * 300}'><failure>{'😀' * 1_000}</failure></testcase>"
    run = (
        """{ echo '<testsuite>'; yes "$(cat one)" | head -n 1000; echo '</testsuite>'; } > j; head -c 60000 /dev/zero"""
    )
    suite = api.create_suite({"a": "1", "b": "1"}, [command(run, scope="case", junit="j", files={"one": test})])
    evaluation, runner = (
        api.start(suite, {"a": "1", "b": "1"}),
        loop.Runner(through_proxy, Unisolated(Limits()), tmp_path, 2),
    )
    (thread := Thread(target=runner.work)).start()
    try:
        wait_for(lambda: too_large or api.get(f"evaluations/{evaluation['id']}")["verdict"])
    finally:
        runner.stop()
        thread.join()

    assert not too_large
    assert [case["results"][0]["detail"]["test_counts"] for case in api.cases(evaluation)] == [{"fail": 1_000}] * 2


def sleepers(runner):
    """The runner's `sleep` commands, once there is one."""

    def found():
        try:
            return [child for child in psutil.Process(runner.process.pid).children(True) if child.name() == "sleep"]
        except psutil.NoSuchProcess:
            return []

    return wait_for(found, "the command to start")


def wait_until_dead(process):
    def is_dead():
        try:
            return process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    wait_for(is_dead, "the command to be killed", 20)


def test_cancelled_work_stops(bench):
    suite = bench.api.create_suite(checks=[command("setsid sleep 100 & wait")])
    evaluation = bench.api.start(suite, subject=bench.repository.subject(bench.root))
    (sleeper,) = sleepers(bench.runner)

    bench.api.post(f"evaluations/{evaluation['id']}/cancel")

    wait_until_dead(sleeper)
    assert outcome(bench.api, evaluation)[0] == "missing"


def test_a_runner_killed_in_mid_check_loses_nothing(api, tmp_path):
    repository = Repository(tmp_path / "api", api)
    # Only the first runner's sandbox allows 77 processes.
    run = "if grep -q 'processes *77 ' /proc/self/limits; then sleep 100; exit 1; fi"
    suite = api.create_suite(checks=[command(run)], modes=["release_gate"])
    with Runner(api, tmp_path, "--processes", 77) as doomed:
        evaluation = api.start(suite, mode="release_gate", subject=repository.subject(repository.commit()))
        (sleeper,) = sleepers(doomed)
        doomed.process.kill()
    wait_until_dead(sleeper)
    expire_leases(api)

    with Runner(api, tmp_path):
        assert outcome(api, evaluation) == ("pass", "platform_verified")
    assert [runner["online"] for runner in api.list("runners")][1] is False


def test_an_unisolated_runner_cannot_pass_a_gate_and_exits_when_revoked(api, tmp_path):
    repository = Repository(tmp_path / "api", api)
    suite = api.create_suite(checks=[command("grep ok a")], modes=["release_gate"])
    with Runner(api, tmp_path, "--unisolated") as runner:
        evaluation = api.start(suite, mode="release_gate", subject=repository.subject(repository.commit({"a": "ok"})))
        assert outcome(api, evaluation) == ("unsupported", "development_unisolated")
        assert api.cases(evaluation)[0]["results"][0]["detail"]["log"] == "ok\n"

        api.request("DELETE", f"runners/{runner.id}")

        assert (runner.process.wait(30), "revoked" in runner.log()) == (2, True)
