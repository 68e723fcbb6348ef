"""Each scorer that needs no model or runner, alone in an evaluation, from the POST to the report."""

import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.support.measure import Figure, serving, timed
from benchmarks.support.workload import CLOSING, Workload
from tests.support.api import Api

SIZES = (10_000,)
_SCHEMA = {"type": "object", "required": ["text"], "properties": {"text": {"type": "string"}}}
# The kind of value that each scores, and its settings.
_SCORERS = {
    "exact": ("text", {}),
    "contains": ("text", {"value": CLOSING}),
    "regex": ("text", {"pattern": r"TKT-\d{6}"}),
    "length": ("text", {"max": 400}),
    "choice": ("text", {}),
    "edit_distance": ("text", {}),
    "token_f1": ("text", {}),
    "rouge_l": ("text", {}),
    "chrf": ("text", {}),
    "bleu": ("text", {}),
    "number": ("number", {}),
    "score": ("number", {"min": 400}),
    "json_valid": ("json", {}),
    "json_equal": ("json", {}),
    "json_schema": ("json", {"schema": _SCHEMA}),
}
_AS = {"text": str, "number": lambda text: f"{len(text)}", "json": lambda text: json.dumps({"text": text})}


def run(folder: Path, rows: int) -> Iterator[Figure]:
    workload = Workload(rows)
    with serving(folder) as server:
        api = Api(server, server.new_project())
        datasets = {
            kind: api.create_dataset([{"id": row["id"], "expected": convert(row["expected"])} for row in workload.rows])
            for kind, convert in _AS.items()
        }
        for scorer, (kind, config) in _SCORERS.items():
            suite = api.create_suite(dataset=datasets[kind], checks=[{"id": "it", "scorer": scorer, "config": config}])
            outputs = {row["id"]: _AS[kind](row["output"]) for row in workload.rows}
            body, seconds = timed(partial(api.evaluate, suite, outputs))
            assert body["evidence"]["complete"]
            yield Figure(scorer, seconds, "s")
