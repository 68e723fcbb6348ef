"""Gates that need no runner: one decided by its subject at once, and one that waits for the test's outputs."""

from tests.support.api import as_outputs

READY = {"id": "ready", "scorer": "contains", "scope": "subject", "config": {"value": "green"}}
GOOD, BAD = {"kind": "build", "state": "green"}, {"kind": "build", "state": "red"}


def gate_suite(api, checks=(READY,), **more):
    return api.create_suite(checks=checks, **{"modes": ["release_gate"]} | more)["id"]


def waiting_suite(api):
    return api.create_suite({"a": "1"}, modes=["release_gate"])["id"]


def send_output(api, question, output="1"):
    body = {"outputs": as_outputs({"a": output})}
    return api.request("POST", f"evaluations/{question.admitted['id']}/outputs", json=body)


def gate(api, suite_id, card, passes, **subject):
    subject = (GOOD if passes else BAD) | {"resource_id": f"card:{card}"} | subject
    return api.start({"id": suite_id}, mode="release_gate", subject=subject)


def gate_all(api, suite_id, verdicts):
    """`verdicts` maps each card to whether it passes."""
    for evaluation in [gate(api, suite_id, card, passes) for card, passes in verdicts.items()]:
        api.report(evaluation)
