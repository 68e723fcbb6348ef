import pytest
from playwright.sync_api import expect

TESTS = b"q,__expected\na,contains: <b>\nb,grade: Is kind\nc,fn: true\n"


def choose(page, site, name, content):
    page.goto(site.url("datasets/new"))
    page.set_input_files("input[name=file]", {"name": name, "mimeType": "text/plain", "buffer": content})


def test_promptfoos_tests_become_a_dataset_and_a_suite_in_one_step(page, site, api):
    choose(page, site, "support.csv", TESTS)
    expect(page.locator("#preview")).to_contain_text("unsupported-llm-rubric")
    page.get_by_label("Judge model").fill("grader")
    page.get_by_label("Judge model").blur()
    expect(page.locator("#preview")).to_contain_text("A judge with the rubric")
    page.click("#save")
    expect(page.locator("body")).to_contain_text("Saved the dataset and this suite. The suite cannot pass")
    [suite] = api.list("suites")
    assert [check.get("scorer") or check["id"] for check in suite["checks"]] == [
        "contains",
        "judge",
        "unsupported-javascript",
    ]


def test_inspects_samples_get_a_suite_too(page, site, api):
    choose(page, site, "sums.jsonl", b'{"input": "2+2", "target": "4"}')
    expect(page.locator("#preview")).to_contain_text("format of Inspect")
    page.click("#save")
    expect(page.locator("body")).to_contain_text("Saved the dataset and this suite")
    assert api.list("suites")[0]["checks"] == [{"id": "answer", "scorer": "number"}]


def test_without_the_suite_a_rubric_stays_with_its_example(site, api):
    files = {"file": ("support.csv", TESTS)}
    assert "Nothing is saved yet" in site.post("datasets/new", files=files).text
    site.post("datasets/new", {"converted": "support.csv", "judge_model": "grader"}, files=files)
    [dataset] = api.list("datasets")
    assert api.list(f"datasets/{dataset['id']}/examples")[1]["checks"][0]["id"] == "unsupported-llm-rubric"
    assert api.list("suites") == []


def test_a_suite_cannot_leave_out_a_check_that_an_example_brings(api):
    own = [{"id": name, "scorer": "json_valid"} for name in ("shape", "shpae")]
    body = api.suite_body([{"input": "a", "checks": own}], [{"id": "shape", "per_example": True}])
    for more in ([], [{"id": "shpae", "scorer": "json_valid"}]):
        refusal = api.refusal("suites", body | {"checks": body["checks"] + more})
        assert refusal["code"] == "CHECK_NOT_APPLIED"
        assert "would not apply: “shpae”." in refusal["message"]
    api.post("suites", body | {"checks": [*body["checks"], {"id": "shpae", "per_example": True, "required": False}]})


@pytest.mark.parametrize(
    "file",
    [
        ("tests.csv", b"input,expected, __Expected2\na,b,contains: c\n"),
        ("wide.csv", f"input,{''.join(f'c{n},' for n in range(300))}__expected\na,{',' * 300}x\n".encode()),
        ("tests.jsonl", b'{"input": "a"}\n{"input": "b", "assert": [{"type": "is-json"}]}'),
    ],
    ids=lambda file: file[0],
)
def test_promptfoos_assertions_cannot_pass_unread_as_metadata(api_on_both, file):
    api = api_on_both
    refusal = api.refusal("suites", api.suite_body(dataset=api.import_dataset(file)))
    assert refusal["code"] == "CHECK_NOT_APPLIED"
    assert "evalbook import" in refusal["message"]


def test_a_faithfulness_judge_cannot_be_saved_without_its_context(api):
    check = {"id": "grounded", "scorer": "judge", "config": {"model": "grader", "rubric": "Faithfulness"}}
    assert list(api.refusal("suites", api.suite_body({"a": "b"}, [check]))["fields"]) == ["checks.0.context"]
