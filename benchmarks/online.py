"""An online rule with three deterministic checks, and a replay, over this many stored spans in traces of ten."""

from benchmarks.support.otlp import PER_TRACE, SPANS_A_SECOND, batches, deliver
from benchmarks.support.trial import Trial, patiently
from tests.support.online import account, create_rule
from tests.support.spans import let_traces_go_quiet

ROWS = 100_000
_CHECKS = [
    {"id": "refund", "scorer": "contains", "config": {"value": "refund"}},
    {"id": "order", "scorer": "regex", "config": {"pattern": "order (delay|invoice)"}},
    {"id": "quick", "scorer": "latency", "config": {"max_ms": 500}},
]


def run(trial: Trial) -> None:
    # The checks cannot read a trace that redaction has changed.
    traces = trial.rows // PER_TRACE
    ending = {"matched": traces, "scored": traces - traces // 10, "unsupported": traces // 10}
    with trial.serving() as api:
        deliver(api, batches(trial.rows, trial.random))
        let_traces_go_quiet(api)
        patiently(lambda: api.get("traces", limit=1)["items"][0]["complete"])
        rule = create_rule(api, _CHECKS)
        with trial.timing("score the stored traces", target=trial.at(ROWS, ROWS / SPANS_A_SECOND), streams=True):
            api.post(f"online-rules/{rule['id']}/past")
            patiently(lambda: account(api, rule).items() >= ending.items())
        assert (
            trial.get("a rule's summary", f"online-rules/{rule['id']}/summary")["traces"]["scored"] == ending["scored"]
        )
        trial.page("a rule's summary", f"online/{rule['id']}", rule["name"])

        chosen = [trace["trace_id"] for trace in api.list("traces")[: traces // 20]]
        suite = api.create_suite(checks=_CHECKS)
        with trial.timing("replay a twentieth of the traces"):
            report = trial.report(api.start(suite, execution_mode="trace_replay", trace_ids=chosen))
        assert report["body"]["checks"][2]["counts"]["pass"] == len(chosen)
