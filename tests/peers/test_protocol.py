"""The routes that CodeBook calls, and their races."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from threading import Barrier

from examples.codebook.decide import digest
from tests.support.api import EXACT
from tests.support.gates import BAD, GOOD, READY, gate_suite, send_output, waiting_suite
from tests.support.server import wait_for


def together(*actions):
    start = Barrier(len(actions))
    with ThreadPoolExecutor(len(actions)) as pool:
        return list(pool.map(lambda action: (start.wait(), action())[1], actions))


def test_suites_come_with_their_active_version_required_checks_and_mode(codebook, api, stranger):
    checks = [READY, READY | {"id": "advice", "required": False}]
    gate = gate_suite(api, name="Gate")
    api.post(f"suites/{gate}/versions", {"modes": ["offline", "release_gate"], "checks": checks})
    api.post(f"suites/{gate}/versions", {"modes": ["offline"], "checks": [READY], "activate": False})
    other = gate_suite(api, name="Other", modes=["simulation", "offline"])
    gate_suite(stranger)

    assert codebook.link.call("suites")["suites"] == [
        {"id": gate, "name": "Gate", "active_version": 2, "required_checks": ["ready"], "mode": "release_gate"},
        {"id": other, "name": "Other", "active_version": 1, "required_checks": ["ready"], "mode": "simulation"},
    ]


def test_the_answer_names_what_was_pinned_and_unknown_fields_are_ignored(codebook, api, site):
    suite = api.create_suite({"a": "1"}, [EXACT, READY | {"required": False}], modes=["offline", "release_gate"])
    subject = GOOD | {"added_later": {"é": [1.5, 1e16, None]}}
    request = {
        "idempotency_key": "codebook:job:9912:evaluator:5",
        "suite": {"id": suite["id"], "version": None, "added_later": 1},
        "origin": codebook.link.origin | {"added_later": 1},
        "subject": subject,
        "context": {"trace_id": "cb-12-job-00009912"},
        "outputs": [{"example_id": "a", "output": "a peer cannot send this"}],
    }

    response = codebook.link.post("evaluations", **request)

    answer = response.json()
    assert (response.status_code, answer["status"], answer["subject_digest"]) == (202, "queued", digest(subject))
    assert (answer["mode"], answer["execution_mode"]) == ("release_gate", "existing_outputs")
    assert (answer["suite"]["id"], answer["suite"]["version"], answer["required_check_ids"]) == (
        suite["id"],
        1,
        ["answer"],
    )
    assert (answer["dataset"]["id"], answer["dataset"]["version"]) == (suite["dataset"]["id"], 1)
    assert timedelta(minutes=110) < datetime.fromisoformat(answer["deadline"]) - datetime.now(UTC) <= timedelta(hours=2)
    assert codebook.refusal("report", evaluation_id=answer["id"])["code"] == "REPORT_NOT_READY"

    api.post(f"evaluations/{answer['id']}/outputs", {"outputs": [{"example_id": "a", "output": "1"}]})
    report = api.report(answer)
    assert codebook.link.call("report", evaluation_id=answer["id"]) == report
    assert (report["body"]["organization_id"], report["body"]["origin"]) == (12, codebook.link.origin)
    assert (report["body"]["verdict"], report["digest"]) == ("pass", digest(report["body"]))
    assert codebook.deliveries() == []
    gate_page = site.text("gates").partition('href="' + f"/p/{api.project_id}/gates/")[2].partition('"')[0]
    assert "cb-12-job-00009912" in site.text(f"gates/{gate_page}")


def test_a_request_that_cannot_be_admitted_says_why(codebook, api, suite):
    changes = {
        "MODE_NOT_APPLICABLE": {"mode": "offline"},
        "DEADLINE_PASSED": {"deadline": "2026-10-15T12:00:00Z"},
        "SUBJECT_REQUIRED": {"subject": {}},
        "NOT_FOUND": {"suite": {"id": suite, "version": 9}},
        "INVALID": {"subject": {"id": 2**53}},
    }
    for code, change in changes.items():
        assert codebook.refusal("evaluations", **codebook.request(suite, GOOD) | change)["code"] == code
    assert api.list("evaluations") == []


def test_the_same_question_gets_the_same_id_after_its_deadline_and_a_new_active_version(codebook, api, suite):
    first = codebook.ask(suite, GOOD)
    assert codebook.decide(first).passed
    api.post(f"suites/{suite}/versions", {"modes": ["offline"], "checks": [READY]})
    late = first.request | {"deadline": "2026-10-15T12:00:00Z", "subject": dict(reversed(GOOD.items()))}

    assert codebook.link.call("evaluations", **late) == first.admitted | {"status": "completed"}

    for change in ({"subject": BAD}, {"suite": {"id": gate_suite(api)}}, {"suite": {"id": suite, "version": 2}}):
        assert codebook.refusal("evaluations", **first.request | change)["status"] == 409
    assert codebook.gate(suite, GOOD, suite={"id": suite, "version": 1}).passed


def test_each_ending_sends_its_own_event(codebook, api, suite):
    waiting = waiting_suite(api)
    completed, cancelled = codebook.ask(suite, BAD), codebook.ask(waiting, GOOD)
    failed = codebook.ask(waiting, BAD)
    api.let_deadline_pass(failed.admitted)

    assert codebook.cancel(cancelled) in ("cancelling", "cancelled")

    wait_for(lambda: len(codebook.events()) == 3, "three events")
    assert sorted(codebook.events(), key=lambda event: event["evaluation_id"]) == [
        {
            "type": f"evaluation.{ending}",
            "evaluation_id": question.admitted["id"],
            "organization_id": 12,
            "project_id": api.project_id,
            "idempotency_key": f"evalbook:evaluation:{question.admitted['id']}",
        }
        for ending, question in (("completed", completed), ("cancelled", cancelled), ("failed", failed))
    ]
    assert [codebook.cancel(question) for question in (cancelled, completed)] == ["cancelled", "completed"]


def test_twenty_identical_requests_at_once_make_one_evaluation(link_codebook, api_on_both):
    codebook = link_codebook(api_on_both)
    request = codebook.request(gate_suite(api_on_both), GOOD)

    answers = together(*[lambda: codebook.link.call("evaluations", **request)] * 20)

    codebook.delivery(lambda delivery: delivery["status"] == "delivered")
    (evaluation,) = api_on_both.list("evaluations")
    assert {answer["id"] for answer in answers} == {evaluation["id"]}
    assert len(codebook.events()) == len(codebook.deliveries()) == 1


def test_of_two_gates_the_later_admitted_is_current_whichever_finishes_first(link_codebook, api_on_both):
    codebook, suite = link_codebook(api_on_both), waiting_suite(api_on_both)
    for order in (1, -1):
        pair = [codebook.ask(suite, {"order": order}) for _ in range(2)]
        for question in pair[::order]:
            send_output(api_on_both, question)
            assert codebook.wait(question)

        assert [codebook.decide(question).reasons for question in pair] == [["The report is superseded."], []]


def test_a_cancel_racing_the_finish_gives_one_ending_and_one_event(link_codebook, api_on_both):
    codebook, suite = link_codebook(api_on_both), waiting_suite(api_on_both)
    questions, answers = [codebook.ask(suite, {"run": run}) for run in range(6)], []
    for run, question in enumerate(questions):
        finish, cancel = (lambda q=question: send_output(api_on_both, q)), (lambda q=question: codebook.cancel(q))
        # At the same moment, or just as the worker takes the output.
        answers.append(together(finish, cancel)[1] if run % 2 else (finish(), cancel())[1])

    for question, answer in zip(questions, answers, strict=True):
        decision = codebook.decide(question)
        ending = "completed" if answer == "completed" else "cancelled"
        assert (decision.report["body"]["ending"], decision.passed) == (ending, ending == "completed")
        events = [event for event in codebook.events() if event["evaluation_id"] == question.admitted["id"]]
        assert [event["type"] for event in events] == [f"evaluation.{ending}"]
    assert len(codebook.deliveries()) == len(questions)


def test_a_links_gate_has_no_baseline_so_no_worse_than_blocks(codebook, api):
    compared = READY | {"id": "compared", "no_worse_than": {"margin": 0.9}}
    suite = gate_suite(api, [READY, compared])
    earlier = codebook.gate(suite, GOOD).report["body"]

    decision = codebook.gate(suite, GOOD, baseline=earlier["evaluation_id"])

    body = decision.report["body"]
    assert (decision.blocks, body["baseline"]) == (True, None)
    assert [check["status"] for check in body["checks"]] == ["pass", "inconclusive"]
    assert "baseline" in body["checks"][1]["reason"]
