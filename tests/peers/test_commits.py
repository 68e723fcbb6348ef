"""The whole gate: the stand-in, a real git repository and a real sandbox."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
import requests

from tests.support.api import EXACT
from tests.support.runner import Repository, Runner, command
from tests.support.server import clean_environment, wait_for

CHECK_SCRIPT = """
if grep -q 4 sum.txt; then failure=; else failure='<failure message="2 + 2 is not 5"/>'; echo "the sum is off"; fi
echo "<testsuite><testcase name='test_sum'>$failure</testcase></testsuite>" > junit.xml
test -z "$failure"
"""


@pytest.fixture
def repository(api, tmp_path):
    return Repository(tmp_path / "repository", api)


@pytest.fixture
def suite(api):
    check = command("sh check.sh", files={"check.sh": CHECK_SCRIPT}, junit="junit.xml")
    return api.create_suite(checks=[check], modes=["release_gate"])["id"]


def outcome(decision):
    body = decision.report["body"]
    return decision.blocks, body["verdict"], body["checks"][0]["status"]


def test_a_good_commit_passes_and_every_other_blocks(codebook, api, site, repository, suite, tmp_path):
    good, bad = repository.commit({"sum.txt": "4"}), repository.commit({"sum.txt": "5"})
    subject = repository.subject(good, good) | {"resource_id": "card:880", "revision": "job:9912"}
    needs_outputs = api.create_suite({"a": "1"}, [EXACT], modes=["release_gate"])["id"]
    first, cancelled = codebook.ask(suite, subject), codebook.ask(suite, subject | {"revision": "job:9913"})
    wait_for(lambda: site.text("gates").count("Waiting for a runner: none is online") == 2, "the page to say why")
    codebook.cancel(cancelled)

    with Runner(api, tmp_path):
        passed = codebook.decide(first, head=lambda: good)
        failed, unfetchable = (codebook.gate(suite, repository.subject(commit, good)) for commit in (bad, "0" * 40))

    assert (first.admitted["execution_mode"], first.admitted["dataset"]) == ("repository_change", None)
    assert outcome(passed) == (False, "pass", "pass")
    assert passed.report["body"]["checks"][0]["assurance"] == "platform_verified"
    assert outcome(failed) == (True, "fail", "fail")
    assert outcome(unfetchable) == (True, "error", "error")
    assert outcome(codebook.decide(cancelled)) == (True, "inconclusive", "missing")
    assert outcome(codebook.gate(needs_outputs, subject)) == (True, "inconclusive", "unsupported")
    assert "pull request has moved" in str(codebook.decide(first, head=lambda: bad))

    listed = site.text("gates", q=bad)
    assert f"acme/api <code>{bad[:10]}</code>" in listed
    assert "failed: test_sum" in listed
    assert [sha[:10] + "</code>" in site.text("gates", q=good[:7]) for sha in (good, bad)] == [True, False]
    page = site.text(re.search(r'/(gates/\d+)"', listed)[1])
    assert all(words in page for words in ("test_sum", "2 + 2 is not 5", "the sum is off"))


def test_an_unisolated_runner_cannot_pass_a_gate(codebook, api, repository, suite, tmp_path):
    with Runner(api, tmp_path, "--unisolated", isolation="development_unisolated"):
        decision = codebook.gate(suite, repository.subject(repository.commit({"sum.txt": "4"})))
    assert outcome(decision) == (True, "inconclusive", "unsupported")


def test_a_result_for_another_commit_is_stale_and_blocks(codebook, api, repository, suite):
    """A real runner confirms the hash, so the test plays one that did not."""
    other, candidate = repository.commit(), repository.commit()
    token = api.post("runners", {"name": "Mistaken", "isolation": "container"})["token"]

    def exchange(**message):
        url, headers = f"{api.server.url}/api/v1/runner/exchange", {"Authorization": f"Bearer {token}"}
        return requests.post(url, json={"isolation": "container"} | message, headers=headers).json()["tasks"]

    question = codebook.ask(suite, repository.subject(candidate))
    (task,) = wait_for(lambda: exchange(free_slots=1), "the task")
    exchange(finished=[{"id": task["id"], "attempt": task["attempt"], "status": "pass", "commit_sha": other}])

    assert outcome(codebook.decide(question)) == (True, "inconclusive", "stale")


def test_the_stand_in_works_as_a_command(codebook, api, repository, suite, tmp_path):
    good, bad = repository.commit({"sum.txt": "4"}), repository.commit({"sum.txt": "5"})
    codebook.inbox.close()

    def gate(commit):
        arguments = f"--project {api.project_id} gate --suite {suite} --repository acme/api --commit {commit}"
        return subprocess.run(
            [sys.executable, "-m", "examples.codebook", *arguments.split(), "--port", str(codebook.inbox.port)],
            cwd=Path(__file__).parents[2],
            env=clean_environment(EVALBOOK_URL=api.server.url, CODEBOOK_LINK_SECRET=codebook.link.secret),
            capture_output=True,
            text=True,
            timeout=120,
        )

    with Runner(api, tmp_path):
        passed, failed = gate(good), gate(bad)

    assert (passed.returncode, passed.stdout) == (0, "Pass.\n"), passed.stderr
    assert (failed.returncode, failed.stdout.startswith("Cannot tell: EvalBook's verdict is fail.")) == (1, True)
    assert f"/p/{api.project_id}/gates?q=" in failed.stdout
