import pytest

RIGHT = ("--outputs", "right.jsonl")
GATE = ("--mode", "release_gate", "--subject", "commit=abc")
ANSWERED = [{"input": "2+2", "expected": "4", "output": "4"}]


@pytest.mark.parametrize(
    ("definition", "arguments", "named"),
    [
        ({"check": []}, RIGHT, "check: Unknown key"),
        ({"checks": [{"id": "a", "scorer": "regex", "config": {"pattern": "("}}]}, RIGHT, "checks.0.config.pattern"),
        ({"fields": {"expected": "expectd"}}, RIGHT, "expectd"),
        ({}, (*RIGHT, "--output-field", "outptu"), "outptu"),
        ({}, (), "no outputs to score"),
        ({"rows": ANSWERED, "modes": ["release_gate"]}, GATE, "never takes its outputs from the dataset"),
        ({"rows": ANSWERED, "outputs": {"fields": {"output": "said"}}}, (), "has no path"),
        ({}, (*RIGHT, *GATE), "does not list release_gate"),
        ({}, ("--outputs", "absent.jsonl"), "absent.jsonl: No such file"),
        ({}, (*RIGHT, "--subject", "commit="), "KEY=VALUE"),
        ({}, (*RIGHT, "--suite", "sums"), "not both"),
        ({}, (*RIGHT, "--project", "Other"), "the key decides the project"),
        ({}, (*RIGHT, "--bundle", "."), "--bundle: Cannot write"),
        ({}, (*RIGHT, "--markdown", "junit.xml"), "also the file of --junit"),
        ({"dataset": {"name": "absent"}}, RIGHT, "no dataset named “absent”"),
    ],
)
def test_bad_input_exits_2_by_name_and_leaves_no_earlier_result(
    run_on_server, api, suite, write, tmp_path, definition, arguments, named
):
    result = run_on_server(suite(**definition), *arguments, "--junit", write("junit.xml", "<green/>"))

    assert (result.returncode, result.stdout) == (2, "")
    assert named in result.stderr
    assert not (tmp_path / "junit.xml").exists()
    assert api.list("evaluations") == []


def test_an_input_is_never_overwritten(run_on_server, suite, tmp_path):
    result = run_on_server(suite(), *RIGHT, "--markdown", "data.jsonl")

    assert result.returncode == 2
    assert "2+2" in (tmp_path / "data.jsonl").read_text()


def test_a_faulty_line_is_named_in_both_places(run_on_both, suite, write):
    result = run_on_both(suite(), "--outputs", write('my "run" é.jsonl', '{"id": "a", "output": "4"}\n{"id": \n'))

    assert result.returncode == 2
    assert 'my "run" é.jsonl, line 2' in result.stderr


@pytest.mark.parametrize("key", ["", "ebk_wrong", "ebk_two\nlines"])
def test_a_bad_key_exits_2_without_being_shown(run_on_server, suite, key):
    result = run_on_server(suite(), *RIGHT, EVALBOOK_API_KEY=key)

    assert result.returncode == 2
    assert "key" in result.stderr.lower()
    assert "ebk_" not in result.stderr
