"""The stand-in passes only when every condition holds."""

import subprocess
import sys
from copy import deepcopy
from datetime import UTC, datetime
from pathlib import Path

from examples.codebook.decide import digest, objections
from examples.codebook.gate import Station
from examples.codebook.inbox import EVENTS_PATH, Received
from tests.support.gates import BAD, GOOD, gate_suite, waiting_suite
from tests.support.server import wait_for


def test_the_stand_in_imports_nothing_from_evalbook():
    code = "import sys, examples.codebook.gate; sys.exit('evalbook' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], cwd=Path(__file__).parents[2]).returncode == 0


def test_each_condition_alone_stops_a_pass(codebook, suite):
    question = codebook.ask(suite, GOOD)
    report = codebook.decide(question).report
    body, check = report["body"], report["body"]["checks"][0]
    assert objections(codebook.link, question, report) == []
    changes = [
        ("another organization", {"organization_id": 13}),
        ("workspace", {"origin": None}),
        ("another candidate", {"subject": BAD}),
        ("another candidate", {"subject_digest": digest(BAD)}),
        ("another suite", {"suite": body["suite"] | {"id": suite + 1}}),
        ("or version", {"suite": body["suite"] | {"version": 2}}),
        ("another evaluation", {"mode": "offline"}),
        ("expired", {"expires_at": "2026-01-01T00:00:00Z"}),
        ("incomplete", {"evidence": body["evidence"] | {"complete": False}}),
        ("inconclusive", {"verdict": "inconclusive"}),
        ("reported as missing", {"checks": []}),
        ("reported as stale", {"checks": [check | {"status": "stale", "required": False}]}),
        ("malformed", {"checks": None}),
    ]
    for words, change in changes:
        forged = deepcopy(report) | {"body": body | change}
        (tampered,) = objections(codebook.link, question, forged)
        (reason,) = objections(codebook.link, question, forged | {"digest": digest(forged["body"])})
        assert ("tampered" in tampered, words in reason) == (True, True), reason


def test_a_callback_alone_never_passes_a_gate(codebook, api):
    question = codebook.ask(waiting_suite(api), GOOD)
    claim = {"type": "evaluation.completed", "evaluation_id": question.admitted["id"], "verdict": "pass"}
    codebook.inbox.received.append(Received(EVENTS_PATH, "msg_1", claim))

    decision = codebook.decide(question)

    assert (decision.blocks, "REPORT_NOT_READY" in str(decision)) == (True, True)


def test_an_expired_report_and_a_passed_deadline_block(codebook, api):
    late = codebook.ask(waiting_suite(api), GOOD)
    brief = codebook.ask(gate_suite(api, gate_expiry_days=1e-6), GOOD)
    wait_for(lambda: api.report(brief.admitted)["status"] == "expired", "the report to expire")

    assert codebook.decide(brief).reasons == ["The report is expired."]
    late.request["deadline"] = datetime.now(UTC).isoformat()
    assert codebook.decide(late).reasons == ["The deadline passed before the report arrived."]
    api.let_deadline_pass(late.admitted)
    body = api.report(late.admitted)["body"]
    assert (body["ending"], body["verdict"], body["checks"][0]["status"]) == ("failed", "inconclusive", "missing")


def test_an_unreachable_evalbook_blocks(codebook, suite):
    # The inbox stands for a broken proxy in front of EvalBook, and then for nothing listening at all.
    codebook.link.evalbook_url = codebook.inbox.base_url
    assert "answered 404" in str(codebook.gate(suite, GOOD))
    codebook.inbox.close()
    decision = codebook.gate(suite, GOOD)
    assert (decision.blocks, "unreachable" in str(decision)) == (True, True)


def test_an_advisory_suite_is_recorded_and_never_blocks(codebook, suite):
    decision = Station(codebook.link, codebook.inbox, required=False).gate(suite, BAD)
    assert (decision.passed, decision.blocks, decision.report["body"]["verdict"]) == (False, False, "fail")
