"""Online rules, as an admin's script would drive them."""

from itertools import count

from evalbook.jobs import review
from evalbook.traces.completion import complete_quiet_traces
from tests.support.server import wait_for
from tests.support.spans import let_traces_go_quiet, new_trace_id, root, send

POLITE = {"id": "polite", "scorer": "regex", "config": {"pattern": "please"}}
JUDGE = {"id": "good", "scorer": "judge", "config": {"model": "small", "rubric": "It is good."}}
PRICED = {"prices": {"input": 0, "output": 1_000}, "parameters": {"max_tokens": 10}}
_numbers = count(1)


def rule_body(api, checks=(POLITE,), modes=("online",), **more):
    suite = api.create_suite(checks=checks, modes=modes)
    return {"name": f"Rule {next(_numbers)}", "suite": {"id": suite["id"]}} | more


def create_rule(api, *arguments, **options):
    return api.post("online-rules", rule_body(api, *arguments, **options))


def change_rule(api, rule, **changes):
    response = api.request("PATCH", f"online-rules/{rule['id']}", json=changes)
    assert response.ok, response.text
    return response.json()


def send_complete(api, outputs, **options):
    spans = [root(new_trace_id(), output, **options) for output in outputs]
    send(api, *spans)
    let_traces_go_quiet(api)
    # Spares the wait for two sweeps. The server's workers still do the scoring.
    with api.server.app.app_context():
        complete_quiet_traces(api.project_id)
        review.sweep()
    return [span["traceId"] for span in spans]


def summary(api, rule):
    return api.get(f"online-rules/{rule['id']}/summary")


def account(api, rule):
    """The states that hold any traces."""
    return {state: number for state, number in summary(api, rule)["traces"].items() if number}


def settled(api, rule, matched):
    def is_settled():
        states = account(api, rule)
        return states.get("matched") == matched and not states.keys() & {"queued", "incomplete"} and states

    return wait_for(is_settled, f"the rule to take {matched} traces", seconds=40)


def results(api, rule, **query):
    return api.list(f"online-rules/{rule['id']}/results", **query)
