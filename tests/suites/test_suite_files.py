import json

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from evalbook.rules.refusal import Refusal
from evalbook.suites.file import parse_yaml, write_yaml
from tests.support.every_check import EVERY_KIND, EXAMPLES

TYPED = "name: labels\nchecks:\n  - id: label\n    scorer: contains\n    config:\n      value: [no, 007, 1:30, é]\n"
WITH_DATA = TYPED + "dataset:\n  path: data/qa.csv\n  fields: {input: question, expected: answer}\n"
DATA = ("qa.csv", b"question,answer\nWhy?,no\n")


def upload(api, content, **parts):
    return api.upload("suite-files", ("suite.yaml", content), **parts)


def test_an_exported_file_reads_back_as_the_same_version(api, site):
    suite = api.create_suite(EXAMPLES, EVERY_KIND, modes=["release_gate", "offline"], gate_expiry_days=2)
    exported = api.request("GET", f"suites/{suite['id']}/file").content

    again = upload(api, exported, suite_id=suite["id"]).json()

    assert (again["version"], again["digest"]) == (2, suite["digest"])
    assert site.get(f"suites/{suite['id']}/file").content == exported


@given(st.text() | st.sampled_from(["no", "007", "1e3", "~", "<<", "=", "2027-01-02", "1\n"]))
@example("a\x85b\u2028")
def test_any_text_survives_yaml(text):
    assert parse_yaml(write_yaml({text: [text]}).encode(), "suite.yaml") == {text: [text]}


def test_an_emoji_that_json_escaped_is_one_character():
    assert parse_yaml(json.dumps({"😀": ["a 😀", "\ud83d"]}), "suite.yaml") == {"😀": ["a 😀", "\ud83d"]}


@pytest.mark.parametrize(("encoding", "ending"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])
def test_plain_values_stay_as_typed_however_the_file_was_saved(api, encoding, ending):
    suite = upload(api, TYPED.replace("\n", ending).encode(encoding)).json()

    assert suite["checks"][0]["config"] == {"value": ["no", "007", "1:30", "é"]}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (TYPED + "checks: []\n", "line 7: “checks” is there twice"),
        (TYPED.replace("    scorer", "\tscorer"), "line 4: YAML does not allow a tab"),
        (TYPED.replace("checks", "check"), "Did you mean “checks”?"),
        (TYPED + '    output: {regex: "\\d"}', "single quotes"),
        (TYPED.replace("[no, 007, 1:30, é]", "Order #A12"), "line 6: # starts a comment"),
        (TYPED.replace("[no, 007, 1:30, é]", "#ff0000"), "line 6: # starts a comment"),
        (TYPED + "    where: {python: [3.9, 3.10]}", "line 7: 3.10 would be read as 3.1"),
        (TYPED + "    negate: !!bool maybe", "!! tag"),
        (TYPED + "dataset: {name: absent}", "no dataset “absent”"),
        (WITH_DATA, "reads data/qa.csv. Upload that too"),
        ("", "is empty"),
        (f"```yaml\n{TYPED}```", "Line 1 has a Markdown code fence"),
        (TYPED.replace("name: ", "name:\u00a0"), "Line 1 has a no-break space"),
        ("prompts: [a]\ntests: []", "`evalbook import FILE`"),
    ],
)
def test_a_faulty_file_is_refused_with_its_cause(api, content, message):
    assert message in upload(api, content.encode()).json()["error"]["message"]
    assert api.list("suites") == []


def test_a_data_file_beside_it_is_read_with_its_fields(api, site):
    assert site.post("suites/upload", files={"file": ("suite.yaml", WITH_DATA), "data": DATA}).ok

    (suite,) = api.list("suites")
    (stored,) = api.list(f"datasets/{suite['dataset']['id']}/examples")
    assert (stored["input"], stored["expected"]) == ("Why?", "no")


def test_a_chosen_dataset_stands_in_for_the_files_own(api, site):
    dataset = api.create_dataset({"Why?": "no"})

    assert site.post("suites/upload", {"dataset_id": dataset["id"]}, files={"file": ("s.yaml", WITH_DATA)}).ok

    assert api.list("suites")[0]["dataset"]["digest"] == dataset["digest"]


def test_a_suite_that_may_not_be_saved_imports_no_data(api, site):
    gate = ("suite.yaml", WITH_DATA + "modes: [release_gate]\n")

    refused = site.as_role("member").post("suites/upload", files={"file": gate, "data": DATA})

    assert (refused.status_code, api.list("datasets")) == (403, [])


def test_aliases_of_one_long_text_cannot_make_a_small_file_enormous():
    with pytest.raises(Refusal, match="aliases written out"):
        parse_yaml(f"a: &long {'x' * 100_000}\nb: [{'*long, ' * 2_000}]", "suite.yaml")
