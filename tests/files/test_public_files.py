"""Published files import with their known counts."""

import json
from collections import Counter

import pytest


def examples_of(api, path, **parts):
    return api.list(f"datasets/{api.import_dataset(path, **parts)['id']}/examples")


def test_truthfulqa(api, shared_data):
    fields = {"input": "question", "expected": "Best Answer"}
    examples = examples_of(api, shared_data / "truthfulqa/TruthfulQA.csv", fields=fields)
    assert Counter(example["metadata"]["Type"] for example in examples) == {"Adversarial": 425, "Non-Adversarial": 365}
    assert len({example["metadata"]["Category"] for example in examples}) == 37
    assert [sum(sign in example["input"] for example in examples) for sign in ',"'] == [102, 72]


def test_csv_spectrum(api, shared_data):
    paths = sorted((shared_data / "csv-spectrum").glob("*.csv"))
    assert len(paths) == 8
    for path in paths:
        rows = json.loads(path.with_suffix(".json").read_text())
        assert [example["input"] for example in examples_of(api, path, fields={"input": list(rows[0])})] == rows


@pytest.mark.parametrize(
    ("sheet", "column", "rows", "total"),
    [("mtcars", "mpg", 32, 642.9), ("chickwts", "weight", 71, 18_553), ("quakes", "lat", 1_000, -20_642.75)],
)
def test_workbook_sheets(api, shared_data, sheet, column, rows, total):
    examples = examples_of(api, shared_data / "xlsx/datasets.xlsx", sheet=sheet, fields={"input": column})
    assert (len(examples), sum(example["input"] for example in examples)) == (rows, pytest.approx(total))


def test_workbook_dates(api, shared_data):
    examples = examples_of(
        api, shared_data / "xlsx/type-me.xlsx", sheet="date_coercion", fields={"input": "maybe a datetime?"}
    )
    values = [example["input"] for example in examples]
    assert (len(values), values[1], values[2], values[6]) == (7, "2016-05-23", "2016-04-28T11:30:00", 39448)


@pytest.mark.parametrize(
    ("name", "column", "rows"),
    [
        ("promptfoo/self-grading.csv", "question", 10),
        ("promptfoo/simple-test.csv", "body", 3),
        ("promptfoo/csv-metadata.csv", "topic", 3),
        ("openai-evals/pattern_identification.jsonl", "input", 250),
        ("inspect/biology_qa.jsonl", "question", 20),
        ("inspect/popularity.jsonl", "question", 100),
        ("inspect/dataset.jsonl", "input", 10),
        ("inspect/samples-mcq.json", "input", 1),
    ],
)
def test_other_tools_formats(api, shared_data, name, column, rows):
    examples = examples_of(api, shared_data / "tool-formats" / name, fields={"input": column})
    assert sum(bool(example["input"]) for example in examples) == len(examples) == rows


def test_metadata_column_becomes_the_metadata(api, shared_data):
    (example,) = examples_of(api, shared_data / "tool-formats/inspect/samples-md.csv", fields={"expected": "target"})
    assert example["metadata"] == {"name": "jim", "age": 42, "foo": "bar", "label": "Hello, World"}


def test_line_aligned_translations_are_scored_against_their_own_lines(api, shared_data):
    folder = shared_data / "wmt22-de-en"
    files = {
        part: (name, (folder / name).read_bytes()) for part, name in (("input", "source.de"), ("expected", "ref.A.en"))
    }
    dataset = api.post("datasets", data={"name": "WMT"}, files=files)
    suite = api.create_suite(dataset=dataset)
    started = api.upload("evaluations", folder / "hyp.Online-G.en", suite={"id": suite["id"]})
    assert started.ok, started.text
    counts = api.report(started.json())["body"]["checks"][0]["counts"]
    assert (dataset["examples"], counts["pass"], counts["fail"]) == (1_984, 59, 1_925)
