import json

import pytest

from tests.support.fake_endpoints import FakeEndpoint, verdict

TABLES = {
    "openai-evals/pattern_identification.jsonl": (250, "choice", "Bar.", 134),
    "inspect/biology_qa.jsonl": (20, "exact", "leprosy\n", 1),
    "inspect/popularity.jsonl": (100, "choice", "Yes", 50),
    "inspect/dataset.jsonl": (10, "choice", "[claim]", 5),
    "inspect/samples-md.csv": (1, "exact", "Hello, World", 1),
    "inspect/samples-mcq.json": (1, "choice", "(B)", 0),
}
PROMPTFOO = {
    "promptfoo/self-grading.csv": (["Hello"] * 10, "inconclusive", {"unsupported-llm-rubric": ["unsupported"] * 10}),
    "promptfoo/simple-test.csv": (
        ["Ahoy", "Grub", '{"life": 1}'],
        "inconclusive",
        {"unsupported-javascript": ["unsupported"] * 2, "is-json": ["pass"]},
    ),
    "promptfoo/csv-metadata.csv": (
        ["algorithm", "Quantum", "the temperature"],
        "fail",
        {"contains": ["pass", "fail", "pass"], "unsupported-llm-rubric": ["unsupported"] * 3},
    ),
}


def test_no_file_is_left_out(shared_data):
    folder = shared_data / "tool-formats"
    assert {str(path.relative_to(folder)) for path in folder.glob("*/*.*")} == {*TABLES, *PROMPTFOO}


@pytest.mark.parametrize("name", TABLES)
def test_inspects_and_openais_files_run_as_they_are(name, shared_data, written_suite, statuses):
    rows, scorer, output, passes = TABLES[name]
    suite = written_suite("import", shared_data / "tool-formats" / name)
    _, found = statuses(suite, [output] * rows)
    assert [check["scorer"] for check in suite["checks"]] == [scorer]
    assert sorted(found["answer"]) == ["fail"] * (rows - passes) + ["pass"] * passes


@pytest.mark.parametrize("name", PROMPTFOO)
def test_what_cannot_be_checked_is_named_and_blocks(name, shared_data, written_suite, statuses):
    outputs, overall, expected = PROMPTFOO[name]
    suite = written_suite("import", shared_data / "tool-formats" / name)
    assert statuses(suite, outputs) == (overall, expected)
    assert "cannot pass while these are required: unsupported-" in suite["printed"]


def test_each_rubric_is_judged_on_its_own_examples(shared_data, written_suite, statuses, api):
    suite = written_suite("import", shared_data / "tool-formats/promptfoo/csv-metadata.csv", "--judge-model", "small")
    judge = FakeEndpoint(lambda request: verdict(f"describe {request.case['input']['topic']} acc" in str(request.json)))
    try:
        judge.model(api)
        overall, found = statuses(suite, ["algorithm", "quantum", "temperature"])
    finally:
        judge.stop()
    assert (overall, len(found), len(judge.requests)) == ("pass", 4, 3)
    examples = api.list(f"datasets/{suite['dataset']['id']}/examples")
    assert examples[1]["metadata"]["tags"] == ["physics", "advanced,theory", "quantum"]


def test_an_imported_suite_runs_from_the_command_line(shared_data, command, evalbook, tmp_path):
    command("import", shared_data / "tool-formats/promptfoo/simple-test.csv", "--to", "evals/pirate.yaml")
    (tmp_path / "outputs.json").write_text(json.dumps([{"output": text} for text in ("Ahoy", "Grub", "{}")]))
    run = evalbook("run", "evals/pirate.yaml", "--outputs", "outputs.json")
    assert run.returncode == 4, run.stdout + run.stderr
    assert "includes('ahoy')" in run.stdout
