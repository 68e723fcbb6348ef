import os
import random
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from evalbook.cli import main
from evalbook.demo import step_60_proposal
from evalbook.evaluations.admission import Admission, Origin
from evalbook.evaluations.admit import admit_evaluation
from evalbook.suites.read import get_suite_version
from examples.codebook.cards import IMPROVEMENTS_PATH, Board, tell_progress, update_event
from examples.codebook.inbox import Inbox
from examples.codebook.outcomes import factory_outcomes, outcome, tell
from tests.support.api import as_outputs
from tests.support.fake_endpoints import FakeEndpoint, Response, start_calling
from tests.support.proposals import IN_CENTS, NUMBER, TOTALS, clusters, draft, drafts, failing_report, with_card
from tests.support.runner import Repository, Runner, command
from tests.support.server import clean_environment, wait_for
from tests.support.spans import let_traces_go_quiet, send_trace

PULL_REQUEST = "https://git.example.com/acme/api/pull/7"


@pytest.fixture
def shell(api, tmp_path, monkeypatch):
    """A real shell reads the line. The command then runs in this process, which spares starting Python."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(signal, "signal", lambda *_: None)

    def run(line):
        echo = 'evalbook() { printf "%s\\0" "$EVALBOOK_URL" "$@"; }'
        url, *words, _ = subprocess.check_output(["sh", "-c", f"{echo}; {line}"], text=True).split("\0")
        environment = {"EVALBOOK_URL": url, "EVALBOOK_API_KEY": api.key}
        return CliRunner().invoke(main, words, env=environment, catch_exceptions=False)

    return run


def exit_code_of_process(line, api):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    return subprocess.call(["sh", "-c", line], env=clean_environment(EVALBOOK_API_KEY=api.key, PATH=path))


def test_from_a_failing_gate_to_a_fix_that_was_observed_to_work(api, site, codebook, board, shell, tmp_path):
    repository = Repository(tmp_path / "repository", api)
    check = command("grep -q dollars unit.txt")
    suite = api.create_suite(checks=[check], modes=["release_gate"])
    broken, fixed = (repository.commit({"unit.txt": unit}) for unit in ("cents", "dollars"))
    with Runner(api, tmp_path):
        subject = repository.subject(broken) | {"resource_id": "card:871"}
        failing = codebook.gate(suite["id"], subject, context={"workflow_id": 9})
        assert failing.blocks
        evaluation_id = failing.report["body"]["evaluation_id"]
        proposal = draft(api, evaluation_id)
        path = f"proposals/{proposal['id']}"
        site.post(f"{path}/edit", {"protected_paths": "tests/**\r\n\r\nevals/**", "send": "yes"}).raise_for_status()
        card_id = with_card(api, proposal)["card_id"]
        card = board.cards[f"evalbook:proposal:{proposal['id']}"]
        assert (card["subject"], card["workflow_id"], card["report_ids"]) == (subject, 9, [failing.report["id"]])
        assert (card["protected_paths"], card["url"]) == (["tests/**", "evals/**"], site.url(path))

        assert exit_code_of_process(card["reproduction"], api) == 1
        assert shell(f"{card['reproduction']} --commit {fixed}").exit_code == 0
        assert codebook.link.call("report", evaluation_id=evaluation_id)["status"] == "current"
        assert api.refusal(f"{path}/follow-up", method="GET")["code"] == "NO_LATER_EVALUATION"

        tell_progress(codebook.link, proposal["id"], "in_review", 2, {"url": PULL_REQUEST})
        assert codebook.gate(suite["id"], repository.subject(fixed) | {"resource_id": f"card:{card_id}"}).passed
    tell_progress(codebook.link, proposal["id"], "done", 3)
    for kind in ("card_finished", "pr_merged", "deployed"):
        tell(codebook.link, outcome(kind, card_id, days_ago=8))

    assert factory_outcomes(codebook.link)["observed_success"] == 1
    page = " ".join(site.text(path).split())
    assert "1 of the cluster's 1 example now passes, and nothing broke" in page
    assert f'href="{PULL_REQUEST}"' in page
    assert "Observed success" in page


def test_the_reproduction_fails_until_the_fix_whatever_the_ids(api, shell, tmp_path):
    ids = ["$(touch made)", "it's; touch made", "--outputs", 'a "b" `touch made`', "é *"]
    check = NUMBER | {"min_pass_rate": 0.01}
    suite = api.create_suite(dict.fromkeys(ids, "12") | {"fine": "1"}, [check])
    proposal = draft(api, api.evaluate(suite, dict.fromkeys(ids, "1200") | {"fine": "1"})["evaluation_id"])
    (tmp_path / "fixed.jsonl").write_text('{"output": "12"}\n' * 6)

    again = shell(proposal["reproduction"])

    assert (again.exit_code, again.stdout.count("Expected 12, got 1200.")) == (1, 5), again.stderr
    assert not (tmp_path / "made").exists()
    assert shell(f"{proposal['reproduction']} --outputs fixed.jsonl").exit_code == 0
    assert shell(f"{proposal['reproduction']} --outputs fixed.jsonl --example=unknown").exit_code == 4


def test_each_proposal_makes_one_card_though_codebook_was_down_and_then_lost_its_answer(api, codebook):
    _, evaluation_id = failing_report(api)
    proposals = drafts(api, evaluation_id, 3)
    codebook.inbox.close()
    for proposal in proposals * 2:
        assert api.post(f"proposals/{proposal['id']}/send", {})["status"] == "sending"
    codebook.delivery(lambda delivery: delivery["problem"])

    codebook.inbox = Inbox(port=codebook.inbox.port)
    board = Board(codebook.inbox)
    codebook.inbox.routes[IMPROVEMENTS_PATH] = lambda body: (
        200,
        answer if (answer := board.take(body)[1])["duplicate"] else {},
    )
    codebook.inbox.secret = codebook.link.secret

    def hurry():
        waiting = [one for one in codebook.deliveries() if one["status"] != "delivered"]
        for delivery in waiting:
            api.post(f"deliveries/{delivery['id']}/send-again")
        return not waiting

    wait_for(hurry, "the deliveries")
    assert len(codebook.deliveries()) == 3
    expected = {f"evalbook:proposal:{one['id']}": with_card(api, one)["card_id"] for one in proposals}
    assert {key: card["card_id"] for key, card in board.cards.items()} == expected


def test_any_order_and_duplication_of_updates_gives_the_same_state(api_on_both, link_codebook):
    api, rng = api_on_both, random.Random(6)
    # With no board, no answer ever comes: every update arrives before it.
    codebook, (_, evaluation_id) = link_codebook(api), failing_report(api)
    updates = [("queued", 1), ("in_review", 3, PULL_REQUEST), ("blocked", 4), ("done", 4), ("reopened", 10)]
    states = []
    for proposal in drafts(api, evaluation_id, 6):
        api.post(f"proposals/{proposal['id']}/send", {})
        arriving = updates + rng.choices(updates, k=3)
        rng.shuffle(arriving)
        assert sum(tell_progress(codebook.link, proposal["id"], *update) for update in arriving) == 3
        now = api.get(f"proposals/{proposal['id']}")
        states.append((now["status"], now["revision"], now["pull_request"], [one["status"] for one in now["history"]]))

    assert states[0][:3] == ("reopened", 10, PULL_REQUEST)
    assert states == states[:1] * 6


def test_only_the_link_that_got_it_may_update_it_and_only_web_links_are_links(
    api, site, codebook, board, link_codebook
):
    proposal, other = draft(api, failing_report(api)[1]), link_codebook(api, workspace_id="45")
    path, done = f"proposals/{proposal['id']}", update_event(proposal["id"], "done", 1)
    assert codebook.refusal("events", **done)["status"] == 404
    assert "link_id" in api.refusal(f"{path}/send", {})["fields"]
    assert api.as_role("member").refusal(f"{path}/send", {"link_id": codebook.link_id})["status"] == 403
    api.post(f"{path}/send", {"link_id": codebook.link_id})

    assert other.refusal("events", **done)["status"] == 404
    assert "improvement.status" in codebook.refusal("events", **update_event(proposal["id"], "finished", 1))["fields"]
    assert api.refusal(path, {"title": "Another"}, method="PATCH")["code"] == "PROPOSAL_SENT"
    tell_progress(codebook.link, proposal["id"], "in_review", 1, "javascript:alert(1)")
    assert 'href="javascript' not in site.text(path)
    assert with_card(api, proposal)["status"] == "in_review"


def test_a_later_evaluation_shows_what_passes_what_broke_and_a_loosened_check(api_on_both):
    api = api_on_both
    suite, evaluation_id = failing_report(api)
    path = f"proposals/{draft(api, evaluation_id)['id']}/follow-up"
    outputs = TOTALS | {"o0": IN_CENTS["o0"], "o9": "1"}
    del outputs["o1"]
    api.evaluate(suite, outputs)

    later = api.get(path)
    assert [later[name] for name in ("examples", "passing", "failing", "undecided", "broken")] == [5, 3, 1, 1, 1]
    assert ([case["example_id"] for case in later["broken_cases"]], later["caveats"]) == (["o9"], [])

    loose = api.suite_body(
        dataset=suite["dataset"], checks=[NUMBER | {"config": {"tolerance": 1e9}}], name=suite["name"]
    )
    api.evaluate(api.post(f"suites/{suite['id']}/versions", loose), IN_CENTS)
    assert "The check has changed" in api.get(path)["caveats"][0]


def test_a_refused_form_keeps_what_was_typed_and_sends_nothing(api, site, codebook):
    path = f"proposals/{draft(api, failing_report(api)[1])['id']}"
    for wrong in ({"deadline": "2020-01-01T00:00"}, {"allowed_paths": "../secrets"}, {"budget_usd": "nan"}):
        refused = site.post(f"{path}/edit", {"title": "Typed ``` here", "send": "yes"} | wrong)
        assert 400 <= refused.status_code < 500
        assert "Typed ``` here" in refused.text
        assert f'name="{next(iter(wrong))}" aria-invalid="true"' in refused.text
    assert not codebook.deliveries()

    site.post(f"{path}/edit", {"problem": "```\r\n@everyone"}).raise_for_status()
    assert "````text\n```\n@everyone\n````" in api.request("GET", f"{path}/markdown").text
    assert "Discard" not in site.as_role("viewer").text(path)
    assert "No proposals yet" in site.post(f"{path}/discard").text


def test_an_online_rule_has_clusters_and_its_proposal_quotes_no_trace(api, site, codebook, board, shell):
    suite = api.create_suite(
        checks=[{"id": "link", "scorer": "regex", "config": {"pattern": "/help"}}], modes=["online"]
    )
    rule = api.post("online-rules", {"name": "Live", "suite": {"id": suite["id"]}})
    for output in ["Ask walrus support."] * 4 + ["See /help"]:
        send_trace(api, output, input="Where is my walrus?")
    let_traces_go_quiet(api)

    [found] = wait_for(lambda: [one for one in clusters(api, "rule", rule["id"]) if one["size"] == 4], "the results")
    assert "walrus" in found["typical"][0]["reason"]
    for scope, page, row in (("rule", "online", rule), ("suite", "suites", suite)):
        assert f'/clusters/{scope}/{row["id"]}"' in site.text(f"{page}/{row['id']}")
    assert "walrus" in site.text(f"clusters/rule/{rule['id']}") + site.text(
        f"clusters/rule/{rule['id']}/{found['key']}"
    )
    path = f"proposals/{draft(api, rule['id'], 'rule')['id']}"
    assert "a fix does not change its answer" in site.text(f"{path}/edit")
    proposal = with_card(api, api.post(f"{path}/send", {}))

    assert "walrus" not in f"{proposal} {board.cards}"
    assert "a fix does not change its answer" in str(board.cards)
    again = shell(proposal["reproduction"])
    assert (again.exit_code, "Reproduced: 4 of 4" in again.stdout) == (1, True), again.stderr


def test_the_demo_tells_the_story_once_and_leaves_nothing_to_deliver(api, site):
    with api.server.app.app_context():
        step_60_proposal.add(api.actor)
        step_60_proposal.add(api.actor)

    assert [one["verdict"] for one in api.list("evaluations")] == ["pass", "fail", "pass"]
    [proposal] = api.list("proposals")
    later = api.get(f"proposals/{proposal['id']}/follow-up")
    assert (proposal["status"], later["examples"], later["passing"], later["broken"]) == ("done", 10, 10, 0)
    assert [(one["status"], one["attempts"]) for one in api.list("deliveries")] == [("withdrawn", 0)]
    assert api.get("impact")["observed_success"] == 1


def test_reproducing_an_endpoints_failure_calls_it_again(api, shell):
    answers = dict(IN_CENTS)
    target = FakeEndpoint(lambda request: {"output": answers[request.json["input"]]})
    try:
        evaluation = start_calling(api, api.create_suite(TOTALS, [NUMBER]), target.binding(api))
        reproduction = draft(api, api.report(evaluation)["body"]["evaluation_id"])["reproduction"]
        assert shell(reproduction).exit_code == 1
        answers.update(TOTALS)
        assert shell(reproduction).exit_code == 0
    finally:
        target.stop()


def test_only_its_own_links_card_is_evidence_for_a_proposal(api_on_both, link_codebook):
    api = api_on_both
    codebook = link_codebook(api)
    Board(codebook.inbox)
    suite = api.create_suite(TOTALS, [NUMBER], modes=["offline", "release_gate"])
    proposal = draft(api, api.evaluate(suite, IN_CENTS)["evaluation_id"])
    path = f"proposals/{proposal['id']}"
    card_id = with_card(api, api.post(f"{path}/send", {}))["card_id"]
    fixed = {"mode": "release_gate", "subject": {"resource_id": f"card:{card_id}"}}

    api.evaluate(suite, TOTALS, **fixed)
    assert "may be of other work" in api.get(f"{path}/follow-up")["caveats"][0]

    with api.server.app.app_context():
        own = admit_evaluation(
            api.actor,
            Admission(
                version=get_suite_version(api.actor, suite["id"], 1),
                subject={"resource_id": card_id},
                origin=Origin(f"link:{codebook.link_id}", 12, codebook.link.origin),
                more=True,
            ),
        ).id
    api.report(api.post(f"evaluations/{own}/outputs", {"outputs": as_outputs(IN_CENTS)}))
    api.evaluate(suite, TOTALS, **fixed)
    later = api.get(f"{path}/follow-up")
    assert (later["evaluation_id"], later["passing"], later["caveats"]) == (own, 0, [])


def test_a_failure_that_comes_and_goes_is_not_fixed_by_fewer_repeats(api, shell, tmp_path):
    suite = api.create_suite({"a": "12"}, [NUMBER], modes=["offline", "release_gate"])
    outputs = [{"example_id": "a", "repeat": repeat, "output": output} for repeat, output in ((1, "12"), (2, "1200"))]
    proposal = draft(
        api, api.evaluate(suite, outputs, repeats=2, mode="release_gate", subject={"v": 1})["evaluation_id"]
    )
    (tmp_path / "once.jsonl").write_text('{"id": "a", "output": "12"}\n')

    assert shell(f"{proposal['reproduction']} --outputs once.jsonl").exit_code == 4
    misspelt = shell(proposal["reproduction"].replace("=answer", "=anser"))
    assert (misspelt.exit_code, "answer" in misspelt.stderr) == (2, True)
    assert [one["mode"] for one in api.list("evaluations", label="reproduction")] == ["offline"]
    api.evaluate(suite, {"a": "12"})
    assert "fewer repeats" in api.get(f"proposals/{proposal['id']}/follow-up")["caveats"][0]


def test_outputs_that_a_retry_copied_are_not_taken_for_traces(api):
    down = {"o11"}
    target = FakeEndpoint(
        lambda request: Response(status=400) if (key := request.json["input"]) in down else {"output": IN_CENTS[key]}
    )
    try:
        first = start_calling(api, api.create_suite(TOTALS, [NUMBER]), target.binding(api))
        api.report(first)
        down.clear()
        retry = api.report(api.post(f"evaluations/{first['id']}/retry"))["body"]
    finally:
        target.stop()
    assert "Expected 101, got 10100." in draft(api, retry["evaluation_id"])["problem"]
