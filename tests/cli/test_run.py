import json
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml

from tests.support.public_checks import GSM8K_CHECK, GSM8K_FIELDS
from tests.support.runs import body_of


@pytest.mark.parametrize(
    ("run_on_both", "system", "passes", "interval", "exit_code"),
    [
        ("run_here", "6b_verification", 515, [0.364474, 0.417057], 0),
        ("run_on_server", "175b_finetuning", 458, [0.322017, 0.373336], 1),
    ],
    indirect=["run_on_both"],
)
def test_gsm8k_gives_its_published_counts_and_the_checks_of_the_api(
    run_on_both, api, write, shared_data, system, passes, interval, exit_code
):
    problems, solutions = shared_data / "gsm8k/test.jsonl", shared_data / "gsm8k/model_solutions.jsonl"
    definition = {"name": "gsm8k", "dataset": {"path": str(problems), "fields": GSM8K_FIELDS}, "checks": [GSM8K_CHECK]}
    file, column = write("suite.yaml", yaml.dump(definition)), f"{system}.solution"

    body = body_of(run_on_both(file, "--outputs", solutions, "--output-field", column, "--json"), exit_code)

    (check,) = body["checks"]
    assert (check["counts"]["pass"], check["counts"]["fail"]) == (passes, 1319 - passes)
    assert check["interval"] == pytest.approx(interval, abs=1e-6)
    stored = api.create_suite(dataset=api.import_dataset(problems, fields=GSM8K_FIELDS), checks=[GSM8K_CHECK])
    started = api.upload("evaluations", solutions, suite={"id": stored["id"]}, fields={"output": column})
    through_api = api.report(started.json())["body"]
    assert (body["checks"], body["dataset"]["digest"]) == (through_api["checks"], through_api["dataset"]["digest"])


@pytest.mark.parametrize("as_outputs", [False, True])
def test_repeats_in_a_file_may_count_from_zero(run_on_server, write, shared_data, as_outputs):
    trials = {"path": str(shared_data / "tau-bench/gpt-4o-airline.json")}
    trials["fields"] = {"id": "task_id", "repeat": "trial", "output": "reward"}
    check = {"id": "reward", "scorer": "score", "config": {"min": 1}, "min_pass_rate": 0.4}
    definition = {"name": "tau", "dataset": trials, "checks": [check]} | ({"outputs": trials} if as_outputs else {})

    body = body_of(run_on_server(write("suite.yaml", yaml.dump(definition)), "--json"))

    (check,) = body["checks"]
    assert (body["repeats"], check["examples"], check["counts"]["pass"], check["counts"]["fail"]) == (4, 50, 84, 116)


def test_the_summary_has_the_verdict_figures_join_failures_and_link(run_on_server, api, suite, write):
    result = run_on_server(suite(), "--outputs", write("run.csv", "id,output\nb,7\na,4\n"), "--label", "main")

    (evaluation,) = api.list("evaluations", label="main")
    assert (result.returncode, result.stderr) == (1, "")
    assert result.stdout.startswith("Fail: `answer` passed 1 of 2; it needs 100%.\n")
    assert "50% (95% interval 9.5% to 90.5%)" in result.stdout
    assert "joined to examples by id" in result.stdout
    assert "fail  answer, example b: " in result.stdout
    assert result.stdout.endswith(f"{api.server.url}/p/{api.project_id}/evaluations/{evaluation['id']}\n")


def test_outputs_without_ids_are_joined_by_order_only_if_the_counts_agree(run_on_server, suite, write):
    joined = run_on_server(suite(), "--outputs", write("run.csv", "output\n4\n6\n"))
    short = run_on_server(suite(), "--outputs", write("run.csv", "output\n4\n"))

    assert (joined.returncode, short.returncode) == (0, 2)
    assert "by order" in joined.stdout
    assert "for 2 examples" in short.stderr


@pytest.mark.parametrize("mapping", [{"fields": {"id": "task"}}, {"outputs": {"fields": {"id": "task"}}}])
def test_an_id_column_named_for_one_side_joins_both(run_on_server, suite, write, mapping):
    rows = [{"task": "a", "input": 1, "expected": "4"}, {"task": "b", "input": 2, "expected": "6"}]
    swapped = write("run.csv", "task,output\nb,4\na,6\n")

    body = body_of(run_on_server(suite(rows, **mapping), "--outputs", swapped, "--json"), 1)

    assert body["checks"][0]["counts"]["pass"] == 0


def test_paths_are_relative_to_the_suite_file_and_the_outputs_option_wins(run_on_server, write):
    write("evals/source.txt", "2+2\n3+3\n")
    write("evals/reference.txt", "4\n6\n")
    write("evals/run.csv", "said\n4\n6\n")
    definition = {"name": "sums", "checks": [{"id": "answer", "scorer": "exact"}]}
    definition["dataset"] = {"files": {"input": "source.txt", "expected": "reference.txt"}}
    definition["outputs"] = {"path": "run.csv", "fields": {"output": "said"}}
    file = write("evals/suite.yaml", yaml.dump(definition))

    assert run_on_server(file).returncode == 0
    assert run_on_server(file, "--outputs", write("run.csv", "said\n4\n7\n")).returncode == 1


def test_output_field_can_name_a_column_of_the_dataset(run_on_server, suite):
    file = suite([{"input": "2+2", "expected": "4", "output": "4", "newer": "5"}])

    assert run_on_server(file).returncode == 0
    assert run_on_server(file, "--output-field", "newer").returncode == 1


def test_versions_are_reused_and_only_a_local_run_changes_the_active_one(run_on_both, suite, request):
    arguments = ("--outputs", "right.jsonl", "--json")
    first = body_of(run_on_both(suite(), *arguments))
    laxer = suite(checks=[{"id": "answer", "scorer": "exact", "min_pass_rate": 0.5}])
    edited, again = body_of(run_on_both(laxer, *arguments)), body_of(run_on_both(laxer, *arguments))
    active = body_of(run_on_both("--suite", "sums", *arguments))

    assert [body["suite"]["version"] for body in (first, edited, again)] == [1, 2, 2]
    assert first["dataset"] == again["dataset"]
    assert active["suite"]["version"] == (2 if "run_here" in request.node.name else 1)


def test_a_suite_file_can_name_a_version_of_a_stored_dataset(run_on_server, api, suite):
    for expected in ("4", "5"):
        api.post("datasets", {"name": "kept", "examples": [{"id": "a", "expected": expected}, {"id": "b"}]})
    arguments = ("--outputs", "right.jsonl", "--json")

    pinned = body_of(run_on_server(suite(dataset={"name": "kept", "version": 1}), *arguments), 4)
    latest = body_of(run_on_server(suite(dataset={"name": "kept"}), *arguments), 1)

    assert (pinned["dataset"]["version"], latest["dataset"]["version"]) == (1, 2)


def test_a_pull_request_cannot_gate_itself_with_a_laxer_suite(run_on_server, suite):
    gate = ("--outputs", "right.jsonl", "--mode", "release_gate", "--subject", "commit=007", "--subject", "q=a=b")
    body = body_of(run_on_server(suite(modes=["release_gate"]), *gate, "--json"))

    laxer = suite(modes=["release_gate"], checks=[{"id": "answer", "scorer": "exact", "min_pass_rate": 0.1}])
    refused = run_on_server(laxer, *gate)

    assert body["subject"] == {"commit": "007", "q": "a=b"}
    assert refused.returncode == 2
    assert "an admin activated" in refused.stderr


def test_empty_text_zero_and_false_are_values_and_null_is_not(run_on_server, suite):
    values = ["", 0, False]
    rows = [{"input": 1, "expected": value, "output": value} for value in values]
    rows += [{"input": 1, "expected": None, "output": "4"}, {"input": 1, "expected": "4", "output": ""}]

    counts = body_of(run_on_server(suite(rows), "--json"), 1)["checks"][0]["counts"]

    assert counts == {"pass": 3, "fail": 1, "unsupported": 1, "error": 0, "missing": 0, "stale": 0}


def test_examples_own_checks_that_the_suite_would_not_apply_stop_the_run(run_on_server, suite, write):
    own = {"id": "polite", "scorer": "contains", "config": {"value": "please"}}

    result = run_on_server(suite([{"input": 1, "expected": "4", "output": "4", "checks": [own]}]))

    assert (result.returncode, "would not apply: “polite”" in result.stderr) == (2, True)
    tests = write("tests.csv", "input,expected,output,__expected\n1,4,4,contains: please\n")
    result = run_on_server(suite(dataset={"path": tests}))
    assert (result.returncode, "assertions in “__expected”" in result.stderr) == (2, True)


def test_absent_outputs_stay_in_the_denominator(run_on_server, suite, write):
    rows = [{"id": number, "input": 1, "expected": "4"} for number in range(10)]
    file = suite(rows, [{"id": "answer", "scorer": "exact", "min_pass_rate": 0.9}])

    result = run_on_server(file, "--outputs", write("run.jsonl", [{"id": n, "output": "4"} for n in range(5)]))

    assert result.returncode == 4
    assert "5 passed, 5 missing of 10" in result.stdout


def test_runs_at_once_on_a_new_data_folder_share_their_versions(run_here, suite):
    file = suite()

    with ThreadPoolExecutor() as pool:
        results = list(pool.map(lambda _: run_here(file, "--outputs", "right.jsonl", "--json"), range(3)))

    bodies = [body_of(result) for result in results]
    assert sorted(body["evaluation_id"] for body in bodies) == [1, 2, 3]
    assert {(body["suite"]["version"], body["dataset"]["version"]) for body in bodies} == {(1, 1)}


def test_a_local_run_is_there_when_a_server_uses_the_folder(run_here, api, server, evalbook, suite):
    folder = {"EVALBOOK_DATA_DIR": server.data_dir, "EVALBOOK_DATABASE_URL": server.database_url}
    body = body_of(run_here(suite(), "--outputs", "right.jsonl", "--project", "Local runs", "--json", **folder))

    api.key = json.loads(evalbook("admin", "create-key", "--project", "Local runs", **folder).stdout)["key"]

    assert api.get(f"evaluations/{body['evaluation_id']}/report")["body"] == body
