"""Files as people save them, through the upload route."""

import csv
import io
import json
import zipfile
from datetime import date, datetime
from functools import partial

import openpyxl
import pytest
from openpyxl.worksheet.formula import ArrayFormula

from evalbook.files.read import read_table
from evalbook.files.table import Source

CLEAN = [("a, b", "007"), ("Wie spät?", "x")]
ODD_VALUES = [18446744073709551616, 18446744073709551617, "a\0b", "x\udc00", "\ud800y", 0, False, "", 1.0]


def imported(api, name, content, **parts):
    dataset = api.import_dataset((name, content.encode() if isinstance(content, str) else content), **parts)
    return api.list(f"datasets/{dataset['id']}/examples"), " ".join(dataset["notes"])


def pairs(examples):
    return [(example["input"], example["expected"]) for example in examples]


def refused(api, name, content, **parts):
    content = content.encode() if isinstance(content, str) else content
    response = api.upload("datasets", (name, content), name="Refused", **parts)
    assert response.status_code == 422, response.text
    assert api.list("datasets") == []
    return response.json()["error"]["message"]


def workbook(cells=(), merged=(), **sheets):
    book, saved = openpyxl.Workbook(), io.BytesIO()
    for address, value in dict(cells).items():
        book.active[address] = value
    for span in merged:
        book.active.merge_cells(span)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(saved)
    return saved.getvalue()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("excel.csv", '\ufeffinput,expected\r\n"a, b",007\r\nWie spät?,x\r\n'),
        ("MAC.CSV", 'Input ,EXPECTED\r"a, b",007\rWie spät?,x'),
        ("semicolons.csv", "input;expected\na, b;007\nWie spät?;x\n;\n;\n"),
        ("sep.csv", "sep=|\ninput|expected\na, b|007\nWie spät?|x\n"),
        ("title.csv", 'Spring run\n\ninput,expected\n"a, b",007\n  \nWie spät?,x\n'),
        ("details.csv", 'Exported:,today\n\ninput,expected,note\n"a, b",007,n\nWie spät?,x,n\n'),
        ("groups.csv", 'Given,Wanted,,More\ninput,expected,a,b\n"a, b",007,1,2\nWie spät?,x,1,2\n'),
        ("padded.csv", ',input,,expected,\n,"a, b",,007,\n,Wie spät?,,x,\n'),
        ("trailing.csv", 'input,expected\n"a, b",007,\nWie spät?,x,\n'),
        ("index.csv", ',input,expected\n0,"a, b",007\n1,Wie spät?,x\n'),
        ("spaced.csv", 'expected, input\n007, "a, b"\nx, Wie spät?\n'),
        ("tabs.tsv", "input\texpected\na, b\t007\nWie spät?\tx\n"),
        ("case.jsonl", '{"input":"a, b","expected":"007"}\n\n{"Input":"Wie spät?","EXPECTED":"x"}'),
        ("array.jsonl", '[{"input":"a, b","expected":"007"},\n{"input":"Wie spät?","expected":"x"}]'),
        ("lines.json", '{"input":"a, b","expected":"007"}\n{"input":"Wie spät?","expected":"x"}\n'),
        ("wrapped.json", '{"v":1,"data":[{"input":"a, b","expected":"007"},{"input":"Wie spät?","expected":"x"}]}'),
        ("book.xlsx", workbook(Cases=[["Spring run"], [], [None, "Input", "Expected"], *[[None, *p] for p in CLEAN]])),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 16 else "",
)
def test_file_as_people_save_it_reads_like_a_clean_one(api, name, content):
    assert pairs(imported(api, name, content)[0]) == CLEAN


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "input,b,c\n1,2,3,4\n", "line 2: this row has 4 cells, but the header has 3"),
        ("a.csv", 'input,b\n"x\ny",2\n3\n', "line 4: this row has 1 cell, but the header has 2"),
        ("a.csv", "input,b\n1,2\nhello, world,\n3,4\n", "line 3: this row has 3 cells"),
        ("a.csv", "input\nhello, world\nbye, now\n", "line 2: this row has 2 cells"),
        ("a.csv", 'input,b\n1,"open\n2,x\n', "line 2: a quote opens in this row and is never closed"),
        ("a.csv", 'input,b\n1,"open\n2,"x"\n', "line 2: a quote opens in this row and runs on to line 3"),
        ("a.csv", "input,input\n1,2\n", "two columns are named “input”"),
        ("a.csv", "", "this is empty"),
        ("a.csv", "input\n", "no examples"),
        ("a.csv", "input\nspät\n".encode("cp1252"), "set the encoding option"),
        ("a.csv", "input\nx\n".encode("utf-16-le"), "set the encoding option"),
        ("a.csv", "input\n" + "x" * 10_000_001, "line 2: a cell is longer than 10,000,000"),
        ("a.csv", "question,answer\nq,a\n", "Say which column"),
        ("a.jsonl", '{"input":1}\n{"input":', "line 2: this is not JSON"),
        ("a.jsonl", '{"input":1}\n7\n', "line 2: a row must be an object"),
        ("a.tsv", 'id\trepeat\tinput\tchecks\na\t1\tq\t\na\t2\tq\t[{"id":"x","scorer":"exact"}]', "or checks than"),
        ("a.jsonl", '{"input":NaN}', "not finite"),
        ("a.jsonl", '{"input":1,"input":2}', "the key “input” twice"),
        ("a.jsonl", '{"input":' + "[" * 101 + "]" * 101 + "}", "nested more than 100"),
        ("a.json", "[" * 100_000, "nested more than 100"),
        ("a.json", '[{"input":1},\n{"input":2}\n', "line 3: this is not JSON"),
        ("a.json", '{"train":[{"input":1}],"test":[{"input":2}]}', "“train” or “test”"),
        ("a.xlsx", "input\nx\n", "not an xlsx workbook"),
        ("a.xlsx", workbook({"A1": "input", "XFD1048576": 1}), "reaches to XFD1048576"),
        ("a.xlsx", workbook({"A1": "input", "A2": "x", "A3": "=A2"}), "the formula in A3 has no saved value"),
        ("a.xlsx", workbook({"A1": "input", "A2": ArrayFormula("A2", "=A1")}), "the formula in A2 has no saved"),
        ("a.tsv", 'input\toutput\nq\t"{""a"": 1}"\nq\t"def f():\n\treturn 1"\n', "its quotes could be text, or"),
        ("a.txt", "x\n" * 2_000_001, "at most 2,000,000 rows"),
        ("a.csv", "```csv\ninput,b\n1,2\n3,4\n```", "line 5: this is a Markdown code fence"),
        ("a.parquet", "PAR1", ".parquet files cannot be read"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_faulty_file_is_refused_with_its_place_and_cause(api, name, content, message):
    assert message in refused(api, name, content)


def test_workbook_that_unzips_hugely_is_refused_unread(api):
    saved = io.BytesIO()
    with zipfile.ZipFile(saved, "w") as archive:
        archive.writestr("xl/sharedStrings.xml", "x")
        archive.infolist()[0].file_size = 2_000_000_000
    assert "unzip to at most 1,000 MB" in refused(api, "a.xlsx", saved.getvalue())


def test_quotes_that_join_what_look_like_rows_are_pointed_out(api):
    examples, notes = imported(api, "a.csv", 'input,expected\n1,"open\n2,five inch"\n')
    assert len(examples) == 1
    assert "Lines 2 to 3 were read as one row" in notes


def test_row_without_an_input_is_pointed_out(api):
    _, notes = imported(api, "a.csv", "id,input,points\na,x,1\nTotal,,1\n")
    assert notes == "Kept although the input is empty: a.csv, line 3."


@pytest.mark.parametrize("before", [0, 200])
def test_tsv_without_quoting_keeps_its_quotes(api, before):
    content = "input\texpected\n" + "x\ty\n" * before + '"open\ta\n5 inch"\tb\n"Hi," she said\tc\n'
    assert pairs(imported(api, "a.tsv", content)[0])[before:] == [
        ('"open', "a"),
        ('5 inch"', "b"),
        ('"Hi," she said', "c"),
    ]


def test_encoding_is_the_users_to_name(api):
    content = "input\nspät\n".encode("utf-16")
    assert "not a text encoding" in refused(api, "a.csv", content, encoding="hex")
    assert imported(api, "a.csv", content, encoding="utf-16")[0][0]["input"] == "spät"
    assert imported(api, "a.csv", "\ufeffid,input\nq,x\n", encoding="UTF8")[0][0]["id"] == "q"


@pytest.mark.parametrize("name", ["a.json", "a.jsonl"])
def test_json_values_are_exact(api_on_both, name):
    rows = [json.dumps({"input": value}) for value in ODD_VALUES]
    examples, _ = imported(api_on_both, name, "\n".join(rows) if name == "a.jsonl" else f"[{','.join(rows)}]")
    assert repr([example["input"] for example in examples]) == repr(ODD_VALUES)


def test_json_array_longer_than_a_block_is_read_whole(api):
    rows = [{"input": "é\\" * (900 + number), "expected": [True, -1.5e-7, None]} for number in range(400)]
    examples, _ = imported(api, "a.json", json.dumps(rows, indent=1))
    assert pairs(examples) == pairs(rows)


def test_key_that_first_comes_late_is_still_mapped(api):
    content = '{"input":"x"}\n' * 300 + '{"input":"y","expected":"z"}\n'
    assert "Did you mean “input”?" in refused(api, "a.jsonl", content, fields={"input": "inptu"})
    assert pairs(imported(api, "a.jsonl", content)[0])[-1] == ("y", "z")


def test_dotted_path_reaches_into_objects_and_a_typo_is_refused(api):
    content = '{"q":{"text":"a"},"choices":[{"text":"b"}]}\n{"q":{}}\n'
    assert "Did you mean “q.text”?" in refused(api, "a.jsonl", content, fields={"input": "q.txet"})
    examples, _ = imported(api, "a.jsonl", content, fields={"input": "q.text", "expected": "choices.0.text"})
    assert pairs(examples) == [("a", "b"), (None, None)]


def test_cell_may_hold_chat_messages_or_an_object(api):
    examples, _ = imported(api, "a.tsv", 'input\n[{"role":"user","content":"Hi"}]\n{"a":1}\n[1, 2]\n{oops\n')
    assert [example["input"] for example in examples] == [
        [{"role": "user", "content": "Hi"}],
        {"a": 1},
        "[1, 2]",
        "{oops",
    ]


def test_sheet_cells_keep_what_they_show(api):
    values = [4.0, 0.5, "007", False, date(2024, 1, 31), datetime.fromisoformat("2024-01-31T09:30")]
    content = workbook(Notes=[["Read me"]], Cases=[["input"], *[[value] for value in values]])
    assert "Did you mean “Cases”?" in refused(api, "a.xlsx", content, sheet="Case")
    examples, _ = imported(api, "a.xlsx", content, sheet="cases")
    assert repr([example["input"] for example in examples]) == repr(
        [4, 0.5, "007", False, "2024-01-31", "2024-01-31T09:30:00"]
    )


def test_a_cell_that_is_merged_over_rows_is_in_each_that_has_content(api):
    cells = {"B2": "input", "C2": "expected", "B3": "a", "C3": "yes", "B4": "b", "B6": "c"}
    examples, _ = imported(api, "a.xlsx", workbook(cells, merged=["C3:C5"]))
    assert pairs(examples) == [("a", "yes"), ("b", "yes"), ("c", None)]


def test_faulty_sheet_row_is_named_by_its_number_in_excel(api):
    content = workbook({"B3": "id", "C3": "input", "B4": "a", "C4": "x", "B5": "a", "C5": "y"})
    assert "a.xlsx, row 5: the id “a” is used twice" in refused(api, "a.xlsx", content)


def test_empty_lines_of_text_keep_their_place(api):
    examples, _ = imported(api, "source.de", "eins\r\n\r\ndrei\u2028vier\r\n\r\n")
    assert [example["input"] for example in examples] == ["eins", "", "drei\u2028vier"]


def test_aligned_files_of_different_lengths_are_refused_with_both_counts(api):
    files = {"input": ("a.de", b"1\n2\n3\n"), "expected": ("a.en", b"1\n2\n")}
    error = api.refusal("datasets", data={"name": "Uneven"}, files=files)
    assert "a.de has 3 and a.en has 2" in error["message"]


def test_outputs_with_an_example_id_column_are_joined_by_it_and_not_by_order(api):
    suite = api.create_suite({"a": "yes", "b": "no"})

    started = api.upload("evaluations", ("run.csv", b"example_id,output\nb,yes\na,no\n"), suite={"id": suite["id"]})

    assert api.statuses(api.report(started.json())["body"]) == {"a": "fail", "b": "fail"}


def test_ids_that_only_late_outputs_have_are_not_passed_over(api):
    suite = api.create_suite({f"e{number}": "x" for number in range(201)})
    content = b'{"output": "x"}\n' * 200 + b'{"id": "e0", "output": "x"}'

    refusal = api.upload("evaluations", ("run.jsonl", content), suite={"id": suite["id"]})

    assert "line 1: this row has no id" in refusal.text


@pytest.mark.parametrize(("column", "is_noted"), [("expected", True), ("reply", False)])
def test_an_output_that_is_the_expected_column_is_pointed_out(api, column, is_noted):
    _, notes = imported(api, "a.csv", "input,expected,reply\na,b,c\n", fields={"output": column})

    assert ("compared with itself" in notes) == is_noted


@pytest.mark.parametrize(
    "file",
    [("a.csv", b"input,expected\na,\nb, \n"), ("a.xlsx", workbook(Cases=[["input", "expected"], ["a"], ["b", " "]]))],
    ids=["csv", "xlsx"],
)
def test_a_blank_expected_cell_is_no_value_so_nothing_passes_against_it(api, file):
    dataset = api.import_dataset(file)
    exact = {"scorer": "exact", "config": {"trim": True}}
    suite = api.create_suite(dataset=dataset, checks=[exact | {"id": "same"}, exact | {"id": "other", "negate": True}])

    body = api.evaluate(suite, {"1": "", "2": "anything"})

    assert [check["counts"]["unsupported"] for check in body["checks"]] == [2, 2]
    assert "Rows whose expected cell is blank have no expected value." in dataset["notes"]


@pytest.mark.parametrize(
    "file",
    [
        ("a.csv", b"input;expected;output\na;#N/A;#N/A\nb;#REF!;x\nc;x;#N/A\n"),
        (
            "a.xlsx",
            workbook(
                Cases=[["input", "expected", "output"], ["a", "#N/A", "#N/A"], ["b", "#REF!", "x"], ["c", "x", "#N/A"]]
            ),
        ),
    ],
    ids=["csv", "xlsx"],
)
def test_a_formula_that_failed_is_no_value_so_its_row_cannot_pass(api, file):
    dataset = api.import_dataset(file)
    checks = [{"id": "same", "scorer": "exact"}, {"id": "other", "scorer": "exact", "negate": True}]

    body = api.evaluate(api.create_suite(dataset=dataset, checks=checks))

    counts = [[check["counts"][status] for status in ("pass", "missing", "unsupported")] for check in body["checks"]]
    assert counts == [[0, 2, 1]] * 2
    assert "Rows whose output cell is the spreadsheet error #N/A have no output value." in dataset["notes"]


def test_a_row_that_nobody_filled_in_has_no_output(api):
    examples, _ = imported(api, "a.csv", "input,expected,output\na,,\nb,x,\n")

    assert [example.get("outputs") for example in examples] == [None, [{"repeat": 1, "output": ""}]]


def test_the_csv_limit_of_a_program_that_imports_evalbook_stays_its_own(request):
    request.addfinalizer(partial(csv.field_size_limit, csv.field_size_limit(10)))

    table = read_table(Source("a.csv", io.BytesIO(b"input\n" + b"x" * 200_000)))

    assert [len(row["input"]) for _, row in table.rows] == [200_000]
    assert csv.field_size_limit() == 10
