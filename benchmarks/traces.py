"""Spans stored with redaction on, then the trace list and one trace. JSON and the peer's route get a tenth as many."""

import json
from datetime import UTC, datetime

from benchmarks.support.otlp import PER_TRACE, SPANS_A_SECOND, batches, deliver
from benchmarks.support.trial import Trial
from tests.support.spans import export_request, post_otlp, root

ROWS = 200_000
_PER_BATCH = 500


def run(trial: Trial) -> None:
    rows, bodies = trial.rows, list(batches(trial.rows, trial.random))
    with trial.serving() as api:
        with trial.timing("OTLP protobuf", target=rows / SPANS_A_SECOND if rows >= 20_000 else None, streams=True):
            deliver(api, bodies)
        traces = api.list("traces")
        assert sum(trace["span_count"] for trace in traces) == rows
        assert sum(trace["output"].endswith("[redacted:email]") for trace in traces) == rows // 100

        oldest, cursor = traces[-1]["trace_id"], None
        for _ in range(rows // PER_TRACE // 1_000 - 1):
            cursor = api.get("traces", limit=1_000, after=cursor)["next"]
        assert trial.get("trace list", "traces", limit=50)["items"][0]["trace_id"] == traces[0]["trace_id"]
        trial.page("trace list", "traces", traces[0]["trace_id"])
        assert trial.get("a late page of it", "traces", limit=50, after=cursor)["items"]
        assert not trial.get("a filter that finds nothing", "traces", errors="true")["items"]
        assert not trial.get("a search that finds nothing", "traces", search="zebra")["items"]
        assert "step-0" not in trial.page("a search that finds nothing", "traces", "", search="zebra")
        assert len(trial.get("one trace", f"traces/{oldest}")["spans"]) == PER_TRACE
        trial.page("one trace", "traces/trace", "step-9", trace_id=oldest)

        _time_json(trial, rows // 10)
        assert len(api.list("traces")) == len(traces) + 2 * (rows // 10)


def _time_json(trial: Trial, spans: int) -> None:
    text, moment = "refund " * 70, datetime.now(UTC).isoformat()
    ids = [trial.random.randbytes(16).hex() for _ in range(spans)]
    groups = [ids[first : first + _PER_BATCH] for first in range(0, spans, _PER_BATCH)]
    bodies = [json.dumps(export_request(root(one, text, input=text) for one in group)) for group in groups]
    with trial.timing("OTLP JSON, a span a trace", streams=True):
        for body in bodies:
            post_otlp(trial.api, {"Content-Type": "application/json"}, data=body).raise_for_status()
    span = {"span_id": "1", "name": "answer", "started_at": moment, "input": text, "output": text}
    with trial.peer() as codebook, trial.timing("batches, a span a trace", "peer", streams=True):
        for group in groups:
            codebook.link.call("traces", batch_id=group[0], spans=[span | {"trace_id": f"job-{one}"} for one in group])
