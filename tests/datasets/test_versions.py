"""Editing, history and export."""

import csv
import io

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from evalbook.datasets.read import MOST_SEARCHED_EXAMPLES
from evalbook.files.fields import EXAMPLE_FIELDS, MappedTable
from evalbook.files.read import read_table
from evalbook.files.table import Source
from evalbook.files.write import JSON_CELLS, csv_lines, exact_row

AWKWARD = [
    *(18446744073709551616, "a\0b", "x\udc00", "007", "", None, 0, False, -1.5, "-5", "=1+1", "'=1", " @a"),
    *('{"a":1}', {"a": 'say "hi"'}, [{"role": "user", "content": "Hi"}], "a\r\nb", "\nx ", "null"),
]


def export(api, dataset, file_format):
    response = api.request("GET", f"datasets/{dataset['id']}/export", params={"format": file_format})
    assert response.ok, response.text
    return response.content


@pytest.mark.parametrize("file_format", ["csv", "jsonl"])
def test_export_imports_back_as_the_same_version(api_on_both, file_format):
    api = api_on_both
    rows = [
        {
            "id": f"-e{index}",
            "input": value,
            "expected": value,
            "metadata": {"m": value},
            "output": value,
            "repeat": repeat,
        }
        for index, value in enumerate(AWKWARD)
        for repeat in (1, 2)
    ]
    dataset = api.create_dataset(rows)
    again = api.import_dataset((f"a.{file_format}", export(api, dataset, file_format)), name=dataset["name"])
    assert (again["version"], again["digest"], again["outputs"]) == (1, dataset["digest"], dataset["outputs"])


@given(st.text(st.sampled_from("'\"=-+@ \t\r\n,;a1{}\0")))
@example("sep=;")
def test_any_text_survives_csv(text):
    content = "".join(csv_lines(["id", "input", JSON_CELLS], [exact_row({"id": "a", "input": text})]))
    ((_, record),) = MappedTable(read_table(Source("a.csv", io.BytesIO(content.encode()))), EXAMPLE_FIELDS, {})
    assert record["input"] == text


def test_standard_reader_recovers_csv_and_no_cell_is_a_formula(api):
    dataset = api.create_dataset([{"input": value} for value in ({"a": 'say "hi"'}, 0, -5, "=1+1", "-2+3", "@x")])
    cells = [row["input"] for row in csv.DictReader(io.StringIO(export(api, dataset, "csv").decode()))]
    assert cells == ['{"a":"say \\"hi\\""}', "0", "-5", "'=1+1", "'-2+3", "'@x"]


def test_edit_makes_a_version_and_leaves_evaluations_as_they_were(api_on_both):
    api = api_on_both
    dataset = api.create_dataset({"a": "1", "b": "2"})
    path = f"datasets/{dataset['id']}"
    evaluation = api.start(api.create_suite(dataset=dataset), {"a": "1", "b": "2"})
    api.report(evaluation)

    edit = {"version": 1, "change": [{"id": "a", "expected": 0}], "remove": ["b"], "add": [{"input": "new"}]}
    edited = api.post(f"{path}/versions", edit)

    assert [(e["id"], e["input"], e["expected"]) for e in api.list(f"{path}/examples")] == [
        ("a", "a", 0),
        ("1", "new", None),
    ]
    assert [e["expected"] for e in api.list(f"{path}/examples", version=1)] == ["1", "2"]
    assert api.report(evaluation)["body"]["dataset"]["digest"] == dataset["digest"] != edited["digest"]
    assert api.refusal(f"{path}/versions", edit)["code"] == "EDIT_CONFLICT"
    assert [version["version"] for version in api.list(f"{path}/versions")] == [2, 1]


@pytest.mark.parametrize(
    ("edit", "code"),
    [
        ({"remove": ["z"]}, "NOT_FOUND"),
        ({"remove": ["a"]}, "NO_EXAMPLES"),
        ({"add": [{"id": "a"}]}, "DUPLICATE_ID"),
        ({"change": [{"id": "a", "expcted": 1}]}, "INVALID"),
        ({"add": [{"checks": [{"id": "x", "scorer": "nope"}]}]}, "INVALID"),
        ({}, "INVALID"),
    ],
)
def test_refused_edit_saves_nothing(api, edit, code):
    path = f"datasets/{api.create_dataset({'a': '1'})['id']}"
    assert api.refusal(f"{path}/versions", edit)["code"] == code
    assert api.get(path)["version"] == 1


def test_outputs_are_joined_by_id_once_row_numbers_have_a_gap(api):
    dataset = api.create_dataset([{"input": "q", "expected": value} for value in "xyz"])
    suite = api.create_suite(dataset=api.post(f"datasets/{dataset['id']}/versions", {"remove": ["1"]}))
    started = api.upload("evaluations", ("run.csv", b"id,output\n3,z\n2,y\n"), suite={"id": suite["id"]})
    assert api.report(started.json())["body"]["verdict"] == "pass"


def test_fault_after_many_rows_leaves_no_version(api):
    dataset = api.create_dataset({"a": "1"})
    response = api.upload("datasets", ("a.csv", b"input,b\n" + b"1,2\n" * 6_000 + b"1,2,3\n"), name=dataset["name"])
    assert "line 6,002" in response.json()["error"]["message"]
    assert [version["examples"] for version in api.list(f"datasets/{dataset['id']}/versions")] == [1]


def test_search_takes_its_words_literally(api_on_both):
    dataset = api_on_both.create_dataset([{"input": text} for text in ("100% Sure", 'say "hi"', "1000 sure")])
    for words, found in (("0% sure", ["1"]), ('"hi"', ["2"]), ("SURE", ["1", "3"])):
        assert [e["id"] for e in api_on_both.list(f"datasets/{dataset['id']}/examples", search=words)] == found


def test_a_long_search_goes_on_over_pages_and_never_says_no_too_soon(api, site):
    last = MOST_SEARCHED_EXAMPLES + 1
    lines = ("needle" if number in (last - 1, last) else "hay" for number in range(1, last + 1))
    dataset = api.import_dataset(("a.csv", "\n".join(["input", *lines])))
    path = f"datasets/{dataset['id']}"

    assert [example["id"] for example in api.list(f"{path}/examples", search="needle")] == [str(last - 1), str(last)]
    assert "Looked through 20,000 of 20,001 examples" in site.text(path, search="zebra")
    assert "No further examples match" in site.text(path, search="zebra", after=last - 1)


def test_viewers_only_read_and_strangers_find_nothing(api, stranger):
    path = f"datasets/{api.create_dataset({'a': '1'})['id']}"
    edit = {"add": [{"input": "x"}]}
    assert api.as_role("viewer").refusal(f"{path}/versions", edit)["status"] == 403
    assert stranger.refusal(f"{path}/versions", edit)["status"] == 404
    for part in ("", "/examples", "/versions", "/export"):
        assert api.as_role("viewer").request("GET", path + part).ok
        assert stranger.refusal(path + part, method="GET")["status"] == 404
