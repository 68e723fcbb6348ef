"""An online rule with three deterministic checks, run over stored traces of ten spans each."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.support.measure import Figure, serving, timed
from benchmarks.traces import _PER_TRACE, _SPANS_A_SECOND, _deliver, batches
from tests.support.api import Api
from tests.support.online import account, create_rule, summary
from tests.support.server import wait_for
from tests.support.spans import let_traces_go_quiet

SIZES = (20_000, 200_000)
_CHECKS = [
    {"id": "refund", "scorer": "contains", "config": {"value": "refund"}},
    {"id": "order", "scorer": "regex", "config": {"pattern": "order (delay|invoice)"}},
    {"id": "quick", "scorer": "latency", "config": {"max_ms": 500}},
]


def run(folder: Path, rows: int) -> Iterator[Figure]:
    with serving(folder) as server:
        api, traces = Api(server, server.new_project()), rows // _PER_TRACE
        _deliver(api, batches(rows))
        let_traces_go_quiet(api)
        wait_for(lambda: api.get("traces", limit=1)["items"][0]["complete"])
        rule = create_rule(api, _CHECKS)

        def is_done() -> bool:
            states = account(api, rule)
            return bool(states.get("scored", 0) + states.get("unsupported", 0) == traces)

        api.post(f"online-rules/{rule['id']}/past")
        seconds = timed(lambda: wait_for(is_done, seconds=3_600))[1]
        yield Figure("spans' traces scored", seconds, "s", round(rows / _SPANS_A_SECOND, 2))
        yield Figure("a rule's summary", timed(lambda: summary(api, rule))[1] * 1000, "ms", 100)
