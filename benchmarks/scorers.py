"""Each scorer alone, from the POST to the report. Judges get a tenth of the rows, and a model that answers at once.

`function` is timed by `library`, and `command` by `gate`.
"""

import json

from benchmarks.support.trial import Trial
from benchmarks.support.workload import CLOSING
from evalbook.scorers.base import SCORERS
from tests.support.fake_endpoints import FakeEndpoint, completion, verdict

ROWS = 10_000
_JUDGED = {"model": "small", "rubric": "It does not apologize."}
# For each kind of value: the expected one, and a reply as the output's fields. A spoilt reply must fail.
_KINDS = {
    "text": (lambda row: row["expected"], lambda row, good: {"output": row["output"]}),
    "number": (lambda row: "7", lambda row, good: {"output": "7" if good else "17", "latency_ms": 9 - good}),
    "price": (lambda row: None, lambda row, good: {"output": row["output"], "cost_usd": 9 - good}),
    "json": (
        lambda row: {"text": row["expected"]},
        lambda row, good: {"output": json.dumps({"text": row["output"]})[: None if good else -1]},
    ),
    "calls": (
        lambda row: [{"name": "reply", "arguments": {"text": row["expected"]}}],
        lambda row, good: {"output": [{"name": "reply" if good else "refuse", "arguments": {"text": row["output"]}}]},
    ),
}
_SCORERS = {
    "exact": ("text", {}),
    "contains": ("text", {"value": CLOSING}),
    "regex": ("text", {"pattern": r"TKT-\d{6}"}),
    "choice": ("text", {}),
    **{name: ("text", {"min_score": 0.9999}) for name in ("edit_distance", "token_f1", "rouge_l", "chrf", "bleu")},
    "length": ("number", {"max": 1}),
    "number": ("number", {}),
    "score": ("number", {"max": 7}),
    "latency": ("number", {"max_ms": 8.5}),
    "cost": ("price", {"max_usd": 8.5}),
    "json_valid": ("json", {}),
    "json_equal": ("json", {}),
    "json_schema": ("json", {"schema": {"required": ["text"], "properties": {"text": {"type": "string"}}}}),
    **{name: ("calls", {}) for name in ("tool_used", "tool_order", "tool_arguments")},
}


def _judge(request):
    case = request.case
    if "output_a" not in case:
        return verdict(not case["output"].startswith("Sorry"))
    a, b = (case[side].startswith("Sorry") for side in ("output_a", "output_b"))
    return completion(json.dumps({"reason": "So it seems.", "winner": "tie" if a == b else "AB"[a]}))


def run(trial: Trial) -> None:
    untimed = SCORERS.keys() - {*_SCORERS, "judge", "pairwise", "function", "command", "unsupported"}
    assert not untimed, f"Add these scorers here: {untimed}"
    workload, endpoint = trial.workload, FakeEndpoint(_judge)

    def score(scorer: str, config: dict, dataset: dict, outputs: list[dict], baseline: list[dict] | None = None) -> int:
        suite = api.create_suite(dataset=dataset, checks=[{"id": "it", "scorer": scorer, "config": config}])
        against = baseline and api.evaluate(suite, baseline)["evaluation_id"]
        body = json.dumps({"suite": {"id": suite["id"]}, "outputs": outputs, "baseline": against})
        with trial.timing(scorer):
            (check,) = trial.report(api.post("evaluations", data=body))["body"]["checks"]
        assert check["counts"]["pass"] + check["counts"]["fail"] == len(outputs), check
        return check["counts"]["pass"]

    with trial.serving() as api:
        for kind, (expected, reply) in _KINDS.items():
            dataset = api.create_dataset([{"id": row["id"], "expected": expected(row)} for row in workload.rows])
            outputs = [
                {"example_id": row["id"]} | reply(row, row["output"] == row["expected"]) for row in workload.rows
            ]
            for scorer, (own_kind, config) in _SCORERS.items():
                if own_kind == kind:
                    passes = score(scorer, config, dataset, outputs)
                    assert passes == workload.passes.get(scorer, workload.passes["exact"]), (scorer, passes)

        endpoint.model(api)
        few = trial.rows // 10
        dataset, outputs = api.create_dataset(workload.examples()[:few]), workload.outputs()[:few]
        good = sum(row["output"] == row["expected"] for row in workload.rows[:few])
        assert score("judge", _JUDGED, dataset, outputs) == good
        assert (
            score("pairwise", _JUDGED | {"allow_tie": True}, dataset, outputs, workload.outputs("expected")[:few])
            == good
        )
    endpoint.stop()
