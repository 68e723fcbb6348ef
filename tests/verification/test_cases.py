"""Commands that score each case's output."""

import json
import re
from collections import Counter

import pytest

from evalbook.files.junit import read_junit
from tests.support.runner import HUMANEVAL, command
from tests.support.site import Site

JUNIT_COUNTS = {
    "pytest.xml": (6, 2, 0, 2),
    "jest-small.xml": (1, 4, 0, 1),
    "surefire-pulsar-one-class.xml": (0, 1, 0, 1),
    "surefire-pulsar-merged.xml": (793, 1, 0, 14),
    "pytest-horovod.xml": (80, 0, 0, 17),
    "surefire-stringutils.xml": (2, 2, 0, 1),
    "go-subtests.xml": (6, 4, 0, 1),
    "go-build-failed.xml": (2, 0, 3, 0),
}


def test_a_command_gets_each_case_exactly_and_its_result_is_only_reported(bench):
    api, odd = bench.api, {"text": "a\0\udc00 $(x)", "number": 2**64 + 1}
    examples = [{"id": key, "input": "q", "expected": 1, "metadata": {"m": key}} for key in "abcd"]
    check = command("cat case.json", scope="case", check={"output": {"path": "$.answer"}})

    body = api.evaluate(api.create_suite(examples, [check]), {"a": {"answer": odd}, "b": {"other": 1}, "c": None})

    results = [case["results"][0] for case in api.cases(body)]
    assert [result["status"] for result in results] == ["pass", "fail", "missing", "missing"]
    assert json.loads(results[0]["detail"]["log"]) == {
        "input": "q",
        "expected": 1,
        "output": odd,
        "metadata": {"m": "a"},
    }
    assert {result["assurance"] for result in results} == {"reported"}


def test_every_count_in_real_junit_reports(bench, shared_data):
    outputs = {name: (shared_data / "junit" / name).read_text() for name in JUNIT_COUNTS}
    run = """python3 -c 'import json; print(json.load(open("case.json"))["output"])' > junit.xml"""
    suite = bench.api.create_suite(dict.fromkeys(outputs, ""), [command(run, scope="case", junit="junit.xml")])

    body = bench.api.evaluate(suite, outputs)

    for case in bench.api.cases(body):
        (result,), counts = case["results"], JUNIT_COUNTS[case["example_id"]]
        expected = Counter(dict(zip(("pass", "fail", "error", "skipped"), counts, strict=True)))
        assert Counter(test["status"] for test in result["detail"]["tests"]) == expected
        assert Counter(result["detail"]["test_counts"]) == expected
        assert result["status"] == ("fail" if expected["fail"] + expected["error"] else "pass")


def test_a_failure_outside_any_test_counts_and_entities_are_refused():
    broken = b'<testsuite><error message="no database"/><testcase name="a" status="notrun"/></testsuite>'
    assert [test.status for test in read_junit(broken)] == ["error", "skipped"]
    marked = (
        b'<testsuite><testcase status="FAILED"/><testcase status="fail"><failure>why</failure></testcase></testsuite>'
    )
    assert [test[1:] for test in read_junit(marked)] == [("fail", ""), ("fail", "why")]
    for content in (b'<!DOCTYPE a [<!ENTITY b "c">]><testsuite/>', b"<html><testcase/></html>", b""):
        with pytest.raises(ValueError, match=r"^it"):
            read_junit(content)


def test_the_report_page_shows_failing_tests_and_the_log_as_text(bench):
    report = '<testsuite><testcase name="&lt;b>adds"><failure>2 is not 3</failure></testcase></testsuite>'
    check = command("cp made junit.xml; printf '\\033[31m<i>red'", junit="junit.xml", files={"made": report})
    body = bench.api.evaluate(bench.api.create_suite(checks=[check]), subject=bench.repository.subject(bench.root))
    site = Site(bench.api.server, bench.api.actor)

    listing = site.text(f"reports/{body['evaluation_id']}")
    page = site.text(re.search(r"/p/\d+/reports/\d+/cases/\d+", listing)[0])

    assert all(text in page for text in ("&lt;b&gt;adds", "2 is not 3", "<pre>&lt;i&gt;red", "by a sized tmpfs"))


@pytest.mark.slow
def test_humaneval(bench, shared_data):
    api, folder = bench.api, shared_data / "humaneval"
    dataset = api.import_dataset(folder / "HumanEval.jsonl", fields={"id": "task_id", "input": "prompt"})
    check = command("python3 -S check.py", scope="case", files={"check.py": HUMANEVAL}, timeout_seconds=20)
    suite = api.create_suite(checks=[check], dataset=dataset)

    def start(file, column):
        rows = map(json.loads, (folder / f"{file}.jsonl").read_text().splitlines())
        return api.start(suite, {row["task_id"]: row[column] for row in rows})

    # Both at once, so that the runner never idles. The third file is run by the tests of the command.
    started = [
        start("gpt4_simple", "solution"),
        start("HumanEval", "canonical_solution"),
    ]

    for evaluation, passes in zip(started, (140, 164), strict=True):
        (summary,) = api.report(evaluation)["body"]["checks"]
        assert (summary["counts"]["pass"], summary["counts"]["fail"]) == (passes, 164 - passes)
        assert summary["assurance"] == "reported"
