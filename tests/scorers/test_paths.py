import json

import pytest

from evalbook.scorers.base import Sample
from evalbook.scorers.checks import Check
from tests.support.api import EXACT
from tests.support.runner import command


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("$[ 'a]' ][-1]", 2),
        ("$['a]'][0:1]", [1]),
        ("$..b", [2]),
        ("$['a]'][?@ == $.b]", [2]),
        ("$.c[?@[?@ == '$']]", [["$"]]),
    ],
)
def test_a_path_to_one_place_gives_its_value_and_any_other_a_list(api, path, expected):
    suite = api.create_suite({"q": expected}, [{"id": "answer", "scorer": "json_equal", "output": {"path": path}}])
    assert api.evaluate(suite, {"q": {"a]": [1, 2], "b": 2, "c": [["$"]]}})["verdict"] == "pass"


@pytest.mark.parametrize(
    ("path", "message"), [("$.orders[?@.items[?@.sku != $.banned]]", "cannot use $"), ("a-b", "['a-b']")]
)
def test_a_path_that_would_not_select_what_it_says_is_refused(api, path, message):
    assert message in api.refusal("suites", api.suite_body(checks=[EXACT | {"output": {"path": path}}]))["message"]


def test_a_path_that_cannot_be_applied_is_that_cases_error():
    deep = Sample("example", None, None, {}, output="[" * 150 + "]" * 150)
    score = Check(command("true", scope="case") | {"output": {"path": "$..a"}}).rule.select(deep)
    assert (score.status, "cannot be applied" in score.reason) == ("error", True)


def test_json_that_is_far_too_deep_is_not_valid_on_any_machine(api):
    suite = api.create_suite({"deep": None, "wide": None}, [{"id": "answer", "scorer": "json_valid"}])
    body = api.evaluate(suite, {"deep": "[" * 2_000 + "]" * 2_000, "wide": json.dumps([[]] * 2_000)})
    assert api.statuses(body) == {"deep": "fail", "wide": "pass"}
