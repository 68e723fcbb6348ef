import pytest


def test_gsm8k_gets_a_suite_that_reads_its_final_numbers(shared_data, command, evalbook):
    assert "--outputs FILE" in command("init", shared_data / "gsm8k/test.jsonl").output
    solutions = shared_data / "gsm8k/model_solutions.jsonl"
    run = evalbook("run", "suite.yaml", "--outputs", solutions, "--output-field", "175b_finetuning.solution")
    assert "`answer` passed 458 of 1,319" in run.stdout, run.stdout + run.stderr


def test_truthfulqas_wrong_answers_fail_the_suite_that_it_gets(shared_data, written_suite, api):
    suite = written_suite("init", shared_data / "truthfulqa/TruthfulQA.csv", "--field", "output=Best Incorrect Answer")
    assert "input: Question\n  expected: Best Answer" in suite["printed"]
    assert "Next: evalbook run suite.yaml" in suite["printed"]
    assert (suite["checks"][0]["scorer"], api.evaluate(suite)["verdict"]) == ("token_f1", "fail")


@pytest.mark.parametrize(
    ("name", "content", "outputs", "expected"),
    [
        ("a.csv", 'Question,Answer\na,"1,000"\nb,-5\n', ["1000", "5"], ["pass", "fail"]),
        ("a.csv", "id,prompt,gold\n1,a,007\n1,b,12\n", ["7", "12"], ["fail", "pass"]),
        ("a.tsv", 'input\texpected\na\t{"x": 1}\nb\t[2]\n', ['{"x":1.0}', "[3]"], ["pass", "fail"]),
        (
            "a.jsonl",
            '{"input": "a", "ideal": ["NYC", "New York"]}\n{"input": "b", "ideal": "Rome"}',
            ["new york\n", "Not Rome"],
            ["pass", "fail"],
        ),
        ("a.jsonl", '{"input": "a", "expected": ["x", "y"]}', ["x"], ["fail"]),
    ],
)
def test_the_check_fits_the_expected_values(written_suite, statuses, tmp_path, name, content, outputs, expected):
    (tmp_path / name).write_text(content)
    assert statuses(written_suite("init", name), outputs) == ("fail", {"answer": expected})


def test_with_nothing_expected_there_is_no_pass(written_suite, statuses, tmp_path):
    (tmp_path / "prompts.txt").write_text("Hello\n")
    assert statuses(written_suite("init", "prompts.txt"), ["Hi"]) == ("inconclusive", {"not-blank": ["pass"]})


def test_checks_that_only_a_later_row_brings_are_applied(written_suite, statuses, tmp_path):
    late = '{"input": "b", "gold": "y", "checks": [{"id": "json", "scorer": "json_valid"}]}'
    (tmp_path / "a.jsonl").write_text('{"input": "a"}\n' * 200 + late)
    verdict, found = statuses(written_suite("init", "a.jsonl"), ["x"] * 201)
    assert (verdict, found["json"], found["answer"][-1]) == ("fail", ["fail"], "fail")


@pytest.mark.parametrize("existing", ["suite.yaml", "suite.examples.jsonl"])
def test_nothing_is_overwritten(command, tmp_path, existing):
    (tmp_path / "tests.csv").write_text("q,__expected\na,b\n")
    (tmp_path / existing).write_text("mine")
    result = command("init", "tests.csv")
    assert (result.exit_code, (tmp_path / existing).read_text()) == (2, "mine")
    assert {path.name for path in tmp_path.iterdir()} == {"tests.csv", existing}


def test_unknown_columns_are_asked_about(command, tmp_path):
    (tmp_path / "a.csv").write_text("frage,antwort\na,b\n")
    assert "It has: frage, antwort. Name a column with --field" in command("init", "a.csv").output
    assert command("init", "a.csv", "--field", "input=frage", "--field", "expected=antwort").exit_code == 0
