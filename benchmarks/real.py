"""Public data sets, from their files to the figures that their authors published."""

import json
import os
from pathlib import Path

from benchmarks.support.trial import Skipped, Trial
from tests.support.spans import post_otlp

_DATA = Path(os.environ.get("BENCHMARK_DATA") or Path(__file__).resolve().parents[2] / "shared/data")
_INPUT_AND_ROWS = {
    "truthfulqa/TruthfulQA.csv": ("Question", 790),
    "humaneval/HumanEval.jsonl": ("prompt", 164),
    "ifeval/gpt4_responses.jsonl": ("prompt", 540),
    "llmbar/mtbench.GPT-4.result.json": ("input", 200),
    "xlsx/datasets.xlsx": ("mpg", 32),
    "tool-formats/openai-evals/pattern_identification.jsonl": ("input", 250),
}


def _run_suite(trial: Trial, work: str, suite: dict) -> list[dict]:
    checks = [check | {"id": check["scorer"], "min_pass_rate": 0.3} for check in suite["checks"]]
    (trial.folder / "suite.yaml").write_text(json.dumps(suite | {"name": work, "checks": checks}, default=str))
    return json.loads(trial.command(work, "run", "suite.yaml", "--json"))["body"]["checks"]


def run(trial: Trial) -> None:
    if not _DATA.is_dir():
        raise Skipped(f"the data sets are absent from {_DATA}. BENCHMARK_DATA names another folder.")
    gsm8k, wmt = _DATA / "gsm8k", _DATA / "wmt22-de-en"
    suite = {
        "dataset": {"path": gsm8k / "test.jsonl", "fields": {"input": "question", "expected": "answer"}},
        "outputs": {"path": gsm8k / "model_solutions.jsonl", "fields": {"output": "6b_verification.solution"}},
        "checks": [{"scorer": "number", "output": {"regex": "A: *(.+)"}, "expected": {"regex": "#### (.+)"}}],
    }
    assert _run_suite(trial, "GSM8K, 1,319 solutions", suite)[0]["counts"]["pass"] == 515
    suite = {
        "dataset": {"files": {"input": wmt / "source.de", "expected": wmt / "ref.A.en"}},
        "outputs": {"path": wmt / "hyp.Online-G.en"},
        "checks": [{"scorer": name, "config": {"min_score": 0.1}} for name in ("bleu", "chrf")],
    }
    checks = _run_suite(trial, "WMT22, BLEU and chrF of 1,984 segments", suite)
    assert [round(check["metrics"]["corpus_score"], 6) for check in checks] == [0.336525, 0.586736]
    fields = {"id": "task_id", "input": "task_id", "repeat": "trial", "output": "reward"}
    suite = {
        "dataset": {"path": _DATA / "tau-bench/gpt-4o-airline.json", "fields": fields},
        "checks": [{"scorer": "score", "config": {"min": 1}}],
    }
    assert round(_run_suite(trial, "tau-bench, 200 trials", suite)[0]["metrics"]["pass_hat_k"]["4"], 3) == 0.2

    with trial.serving() as api:
        for name, (column, rows) in _INPUT_AND_ROWS.items():
            with trial.timing(f"import {name}"):
                dataset = api.import_dataset(_DATA / name, fields={"input": column})
            assert dataset["examples"] == rows, name
        with trial.timing("three agents' traces"):
            for path in (_DATA / "otlp/conformant").glob("*.json"):
                post_otlp(api, {"Content-Type": "application/json"}, data=path.read_bytes()).raise_for_status()
        assert sorted(trace["span_count"] for trace in api.list("traces")) == [8, 18, 86]
