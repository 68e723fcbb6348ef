import pytest
from hypothesis import given
from hypothesis import strategies as st
from marshmallow import Schema, fields
from playwright.sync_api import expect

from evalbook.scorers.builtin.command import USUAL_TEST_CONFIGURATION
from evalbook.web.suite_controls import Group
from evalbook.web.suite_entries import PercentEntry
from tests.support.browserless import Form
from tests.support.every_check import EVERY_KIND, EXAMPLES


def new_form(api, site, examples=None):
    dataset = api.create_dataset(examples or {"2+2": "4"})
    return Form(site, f"suites/new?dataset_id={dataset['id']}")


def test_saving_a_suite_unchanged_keeps_its_digest(api, site):
    suite = api.create_suite(EXAMPLES, EVERY_KIND, modes=["release_gate", "offline"], gate_expiry_days=0.1)

    form = Form(site, f"suites/{suite['id']}/edit").press("add").press(f"remove checks.{len(EVERY_KIND)}")

    assert form.press("save").saved
    saved = api.get(f"suites/{suite['id']}")
    assert (saved["version"], saved["checks"], saved["digest"]) == (2, suite["checks"], suite["digest"])


def test_the_usual_test_configuration_is_proposed_for_protected_paths(api, site):
    paths = "checks.0.config.protected_paths"
    form = Form(site, "suites/new").press("show checks.0", {"name": "Release", "checks.0.scorer": "command"})
    assert "<code>conftest.py</code>" in form.text

    form = form.press(f"more {paths}", {"checks.0.config.run": "make", f"{paths}.0": "tests/"})
    form = form.press(f"suggest {paths}", {f"{paths}.1": "conftest.py"})

    assert f"suggest {paths}" not in form.buttons
    assert form.press("save").saved
    assert api.list("suites")[0]["checks"][0]["config"]["protected_paths"] == ["tests/", *USUAL_TEST_CONFIGURATION]


def test_selectors_come_first_and_context_shows_for_a_judge_or_where_it_is_set(api, site):
    form, context = new_form(api, site), "checks.0.context.from"
    folded = [name for name in form.values if f'name="{name}"' in form.text.partition("More options")[2]]
    assert (folded[0].startswith("checks.0.output."), context in folded) == (True, False)

    judge = form.press("show checks.0", {"checks.0.scorer": "judge"})

    assert judge.press("show checks.0", {"checks.0.scorer": "exact", context: "input"}).values[context] == "input"
    assert judge.values[context] == ""


def test_a_new_suite_is_named_after_its_dataset_until_the_user_names_it(api, site):
    sums, law = (api.post("datasets", {"name": name, "examples": EXAMPLES})["id"] for name in ("Sums", "Law"))
    form = Form(site, f"suites/new?dataset_id={sums}")
    changes = ({}, {"dataset.id": law}, {"dataset.id": ""}, {"dataset.id": law, "name": "Mine"})
    assert [form.press("add", typed).values["name"] for typed in changes] == ["Sums", "Law", "", "Mine"]


def test_a_new_suite_starts_with_the_checks_that_fit_its_dataset(api, site):
    own = [{"id": "shape", "scorer": "json_valid"}]
    examples = [{"input": "a", "expected": "Orléans", "checks": own}, {"input": "b", "expected": "Two years"}]

    assert new_form(api, site, examples).press("save", {"name": "Fits"}).saved

    assert api.list("suites")[0]["checks"] == [
        {"id": "shape", "per_example": True},
        {"id": "answer", "scorer": "exact", "config": {"ignore_case": True, "trim": True}},
    ]


def test_a_suite_is_made_without_javascript(api, site):
    form = new_form(api, site).press("add", {"name": "Sums", "checks.0.min_pass_rate": "87.5"})

    form = form.press("save", {"checks.1.scorer": "contains"})
    assert "Look over the settings" in form.text
    form = form.press("more checks.1.config.value", {"checks.1.config.value.0": "sorry"})
    assert form.press("save", {"checks.1.config.value.1": "cannot", "checks.1.negate": "true"}).saved

    assert api.list("suites")[0]["checks"] == [
        {"id": "answer", "scorer": "number", "min_pass_rate": 0.875},
        {"id": "check-2", "scorer": "contains", "config": {"value": ["sorry", "cannot"]}, "negate": True},
    ]


@pytest.mark.parametrize(
    ("field", "typed", "message"),
    [
        ("output.regex", "(", "pattern"),
        ("min_pass_rate", "0.9", "Type 90 for 90%"),
        ("min_pass_rate", "101", "from 0 to 100"),
        ("min_pass_rate", "NaN", "from 0 to 100"),
        ("min_pass_rate", "0", "could never fail"),
        ("confidence", "95", "No number of examples"),
        ("id", "", "required"),
    ],
)
def test_a_refusal_marks_the_field_of_its_check_and_keeps_what_was_typed(api, site, field, typed, message):
    form = new_form(api, site).press("add").press("save", {"name": "Sums", f"checks.1.{field}": typed})

    assert form.invalid == [f"checks.1.{field}"]
    assert message in form.text
    assert (form.values["name"], form.values[f"checks.1.{field}"]) == ("Sums", typed)
    assert api.list("suites") == []


def test_half_a_filter_is_refused_and_not_dropped(api, site):
    form = new_form(api, site).press("save", {"name": "Sums", "checks.0.where.0.name": "topic"})

    assert form.invalid == ["checks.0.where.0.value"]


@given(st.floats(0, 1))
def test_a_rate_reads_back_from_its_percentage(rate):
    entry = PercentEntry(fields.Float())
    assert entry.from_text(entry.to_text(rate)) == rate


def test_controls_hold_kinds_of_field_that_no_scorer_has_yet():
    call = Schema.from_dict({"name": fields.String(), "strict": fields.Boolean(load_default=None)})
    files = fields.Dict(values=fields.String(), metadata={"multiline": True})
    group = Group(Schema.from_dict({"calls": fields.List(fields.Nested(call)), "files": files})())
    posted = {"calls.0:row": "1", "calls.0.name": "f", "calls.0.strict": "no", "calls.1:row": "1"}

    group.read(posted | {"files.0:row": "1", "files.0.name": "a.py", "files.0.value": "x\r\ny"}, "")

    assert group.value() == {"calls": [{"name": "f", "strict": False}], "files": {"a.py": "x\ny"}}


def test_scorers_that_only_code_writes_are_kept_but_not_offered(api, site):
    checks = [
        {"id": "own", "scorer": "function", "config": {"key": "own", "fingerprint": "f"}},
        {"id": "later", "scorer": "unsupported", "config": {"reason": "It ran JavaScript."}},
    ]
    suite = api.create_suite(EXAMPLES, checks)

    form = Form(site, f"suites/{suite['id']}/edit").press("add")

    assert [form.text.count(f'<option value="{name}"') for name in ("function", "unsupported", "exact")] == [1, 1, 3]
    assert form.press("remove checks.2").press("save").saved
    assert api.get(f"suites/{suite['id']}")["digest"] == suite["digest"]


def test_trying_a_check_scores_the_datasets_own_outputs_and_saves_nothing(api, site):
    examples = [{"input": "q", "expected": "4", "output": output} for output in ("A: 4", "A: 5", "no idea")]

    form = new_form(api, site, examples).press("try checks.0", {"checks.0.output.regex": "A: (.+)"})

    assert "1 of 3 passed" in form.text
    assert "Expected 4, got 5" in form.text
    assert "finds nothing" in form.text
    assert api.list("suites") == []


def test_trying_a_check_uses_the_latest_evaluation_or_a_typed_output(api, site):
    suite = api.create_suite({"2+2": "four", "3+3": "six"})
    form = Form(site, f"suites/{suite['id']}/edit")
    assert "no outputs to score yet" in form.press("try checks.0").text

    api.evaluate(suite, {"2+2": "FOUR", "3+3": "ten"})

    tried = form.press("try checks.0", {"checks.0.config.ignore_case": "true"})
    assert "1 of 2 passed" in tried.text
    assert "0 of 1 passed" in tried.press("try checks.0", {"checks.0:output": "five"}).text


def test_the_form_in_chromium(api, site, page):
    api.create_dataset([{"input": "2+2", "expected": "4 apples", "output": "It is 4."}])
    page.goto(site.url("suites/new"))
    page.locator("[name=name]").fill("Sums")
    first, second = page.locator(".check-form").nth(0), page.locator(".check-form").nth(1)

    first.get_by_label("Scorer", exact=True).select_option("number")
    first.get_by_label("Tolerance").fill("0.5")
    first.get_by_role("button", name="Try this check").click()
    expect(first).to_contain_text("1 of 1 passed")
    page.get_by_role("button", name="Add a check").click()
    second.get_by_label("Must pass").fill("900")
    second.get_by_label("Must pass").press("Enter")
    expect(second).to_contain_text("Type a percentage")
    second.get_by_label("Must pass").fill("90")
    with page.expect_response(lambda response: response.status == 303):
        second.get_by_label("Must pass").press("Enter")

    assert api.list("suites")[0]["checks"] == [
        {"id": "answer", "scorer": "number", "config": {"tolerance": 0.5}},
        {"id": "check-2", "scorer": "exact", "min_pass_rate": 0.9},
    ]
