"""Public data with known answers, each from a suite file of a few lines on the files as they are."""

import json
import re
import zipfile

import pytest

from tests.support.runner import HUMANEVAL
from tests.support.runs import body_of


def test_tau_bench_gives_its_published_pass_hat_k(run_on_server, write, shared_data):
    (file,) = (shared_data / "tau-bench").glob("*.json")
    suite = f"""
name: airline
dataset: {{path: {file}, fields: {{id: task_id, input: task_id, repeat: trial, output: reward}}}}
checks: [{{id: solved, scorer: score, config: {{min: 1}}, min_pass_rate: 0.4}}]
"""
    result = run_on_server(write("suite.yaml", suite))

    assert result.returncode == 0
    assert "pass^1 0.42, pass^2 0.273, pass^3 0.22, pass^4 0.2, pass@1 0.42, pass@2 0.567" in result.stdout


def test_wmt22_gives_its_published_bleu_and_chrf(run_on_server, write, shared_data):
    folder = shared_data / "wmt22-de-en"
    suite = f"""
name: de-en
dataset: {{files: {{input: {next(folder.glob("*.de"))}, expected: {folder}/ref.A.en}}}}
outputs: {{path: {folder}/hyp.Online-G.en}}
checks:
  - {{id: bleu, scorer: bleu, config: {{min_score: 0.1}}, min_pass_rate: 0.5}}
  - {{id: chrf, scorer: chrf, config: {{min_score: 0.4}}, min_pass_rate: 0.5}}
"""
    checks = body_of(run_on_server(write("suite.yaml", suite), "--json"))["checks"]

    assert [check["metrics"]["corpus_score"] for check in checks] == pytest.approx([0.336525, 0.586736], abs=1e-6)


@pytest.mark.slow
def test_humaneval_passes_150_with_the_commands_own_runner(run_here, write, shared_data, tmp_path):
    config = {"run": "python3 -S check.py", "files": {"check.py": HUMANEVAL}, "timeout_seconds": 20}
    suite = f"""
name: humaneval
dataset: {{path: {shared_data}/humaneval/HumanEval.jsonl, fields: {{id: task_id, input: prompt}}}}
outputs: {{path: {shared_data}/humaneval/gpt4_reflexion.jsonl, fields: {{output: solution}}}}
checks: [{{id: tests, scorer: command, scope: case, config: {json.dumps(config)}, min_pass_rate: 0.9}}]
"""
    result = run_here(write("suite.yaml", suite), XDG_CACHE_HOME=tmp_path / "cache")

    assert result.stdout.startswith("Pass: `tests` passed 150 of 164"), result.stderr


def test_gsm8k_main_and_candidate_with_only_a_bundle_between_them(run_here, evalbook, write, shared_data, tmp_path):
    suite = f"""
name: gsm8k
dataset: {{path: {shared_data}/gsm8k/test.jsonl, fields: {{input: question, expected: answer}}}}
outputs: {{path: {shared_data}/gsm8k/model_solutions.jsonl}}
checks:
  - {{id: answer, scorer: number, output: {{regex: 'A: *(.+)'}}, expected: {{regex: '#### (.+)'}},
     no_worse_than: {{margin: 0.01}}}}
"""

    def run(system, folder, *more):
        arguments = ("--output-field", f"{system}.solution", "--bundle", f"{folder}.zip", *more)
        return run_here(write("suite.yaml", suite), *arguments, EVALBOOK_DATA_DIR=tmp_path / folder)

    main = run("175b_finetuning", "main")
    stronger = run("6b_verification", "stronger", "--baseline", "main.zip", "--public-key", "key.pem")
    weaker = run("175b_finetuning", "weaker", "--baseline", "stronger.zip", "--markdown", "s.md", "--html", "r.html")

    assert [result.returncode for result in (main, stronger, weaker)] == [4, 0, 1]
    assert "has no baseline to compare with" in main.stdout
    assert "This run fixes 209 and breaks 152: better by 4.3 points (1.5 to 7.1)." in stronger.stdout
    assert "1,319 cases scored again" in evalbook("verify", "stronger.zip", "--key", "key.pem").stdout
    summary = (tmp_path / "s.md").read_text()
    assert "\nFail: `answer` differs from the baseline by −4.3 points (−7.1 to −1.5), so it is worse" in summary
    assert "This run fixes 152 and breaks 209: worse by 4.3 points (1.5 to 7.1)." in summary
    rows = map(json.loads, (shared_data / "gsm8k/model_solutions.jsonl").read_text().splitlines())
    right = [(row["6b_verification"]["is_correct"], row["175b_finetuning"]["is_correct"]) for row in rows]
    broken = [str(number) for number, pair in enumerate(right, 1) if pair == (True, False)]
    assert re.findall(r"example `(\d+)`", summary.partition("(10 of 209)")[2])[:10] == broken[:10]
    assert "40 of 209" in (tmp_path / "r.html").read_text()
    with zipfile.ZipFile(tmp_path / "weaker.zip") as bundle:
        assert json.loads(bundle.read("report.json"))["body"]["baseline"]["from_bundle"]
