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


def test_an_examples_check_that_the_suite_does_not_apply_is_named(site, api):
    own = [{"id": name, "scorer": "json_valid"} for name in ("shape", "shpae")]
    suite = api.create_suite([{"input": "a", "checks": own}], [{"id": "shape", "per_example": True}])
    [note] = api.get(f"suites/{suite['id']}/notes")["notes"]
    assert note.startswith("The check “shpae” that 1 example brings is not applied.")
    assert note in site.text(f"suites/{suite['id']}")


def test_a_faithfulness_judge_cannot_be_saved_without_its_context(api):
    check = {"id": "grounded", "scorer": "judge", "config": {"model": "grader", "rubric": "Faithfulness"}}
    assert list(api.refusal("suites", api.suite_body({"a": "b"}, [check]))["fields"]) == ["checks.0.context"]
