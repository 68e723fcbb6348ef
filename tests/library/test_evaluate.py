import asyncio
import sys
import threading
from dataclasses import dataclass
from datetime import date
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from evalbook import Refusal, evaluate
from evalbook.scorers.base import Sample
from evalbook.scorers.checks import Check
from tests.support.fake_endpoints import FakeEndpoint, verdict

ROWS = [{"id": "a", "input": "a", "expected": "A"}, {"id": "b", "input": "b", "expected": "B"}]


def statuses(result, check):
    return [one["status"] for case in result.cases() for one in case["results"] if one["check"] == check]


def same(output, expected):
    return output == expected


def test_a_frame_with_outputs_is_scored_and_comes_back_as_a_frame():
    frame = pd.DataFrame({"key": ["x", "y"], "q": ["1+1", "2+2"], "a": ["2", "4"], "got": ["2", "5"], "n": [2**62, 1]})
    fields = {"id": "key", "input": "q", "expected": "a", "output": "got"}
    result = evaluate(frame.set_index("key"), checks=["exact"], fields=fields)

    assert (result.verdict, bool(result)) == ("fail", False)
    assert result.report["body"]["checks"][0]["counts"]["fail"] == 1
    assert result.to_pandas()[["id", "output", "exact.status", "exact.score", "metadata.n"]].to_numpy().tolist() == [
        ["x", "2", "pass", 1.0, 2**62],
        ["y", "5", "fail", 0.0, 1],
    ]


def test_a_gap_in_a_column_of_integers_does_not_fail_the_other_rows():
    frame = pd.DataFrame({"input": [0.5, 2, None], "expected": [18, 7, None], "output": ["18", "8", "9"]})
    cases = list(evaluate(frame, checks=["exact"]).cases())

    assert [case["results"][0]["status"] for case in cases] == ["pass", "fail", "unsupported"]
    assert cases[0]["input"] == 0.5


def test_pandas_and_numpy_values_become_json():
    frame = pd.DataFrame(
        {
            "input": [np.array([[1.5, np.nan]]), {"on": date(2026, 1, 2), "ns": np.datetime64("2026-01-02", "ns")}],
            "output": ["x\0\udc00", None],
            "when": [pd.Timestamp("2026-01-02T03:04:05Z"), pd.NaT],
            "count": pd.array([2**62 + 1, pd.NA], dtype="Int64"),
            "small": np.array([0.7, np.nan], dtype="float32"),
            "other": [np.bool_(True), Decimal("0.10")],
        },
    )
    first, second = evaluate(frame, checks=["exact"]).cases()

    assert (first["input"], first["output"]) == ([[1.5, None]], "x\0\udc00")
    assert first["metadata"] == {"when": "2026-01-02T03:04:05+00:00", "count": 2**62 + 1, "small": 0.7, "other": True}
    assert second["input"] == {"on": "2026-01-02", "ns": "2026-01-02T00:00:00.000000000"}
    assert second["metadata"] == {"when": None, "count": None, "small": None, "other": "0.10"}
    assert second["results"][0]["status"] == "missing"


def test_one_row_that_holds_a_list_is_one_example():
    result = evaluate([{"chat": [{"role": "user"}, {"role": "tool"}]}], len, checks=["exact"], fields={"input": "chat"})
    assert [case["output"] for case in result.cases()] == [2]
    assert "skipped" not in repr(result)


@pytest.mark.parametrize("check", ["exact", same])
def test_a_files_own_repeats_are_scored_and_a_gap_is_missing(tmp_path, check):
    path = tmp_path / "runs.csv"
    path.write_text("id,trial,input,expected,output\na,0,q,A,A\na,1,q,A,no\nb,1,r,B,B\n")
    result = evaluate(path, checks=[check], fields={"repeat": "trial"})
    assert statuses(result, next(iter(result.checks))) == ["pass", "fail", "missing", "pass"]
    with pytest.raises(Refusal, match="repeats"):
        evaluate(path, checks=[check], fields={"repeat": "trial"}, repeats=1)


def test_the_target_decides_the_outputs_even_where_the_data_has_some():
    result = evaluate([row | {"output": row["expected"]} for row in ROWS], str.lower, checks=["exact", same])
    assert statuses(result, "exact") == statuses(result, "same") == ["fail", "fail"]


def test_a_targets_values_become_json_and_its_trouble_is_that_cases_error():
    @dataclass
    class Reply:
        scores: object

    def target(question, repeat):
        return {"a": lambda: Reply(np.array([repeat])), "b": lambda: 1 / 0, "c": sys.exit, "d": object}[question]()

    result = evaluate(list("abcd"), target, checks=[lambda output: output["scores"][0] > 0], repeats=2)

    assert [case["output"] for case in result.cases()][:2] == [{"scores": [1]}, {"scores": [2]}]
    assert (result.verdict, statuses(result, "check_1")) == ("error", ["pass"] * 2 + ["error"] * 6)
    assert "ZeroDivisionError" in repr(result)


def test_async_functions_run_together_up_to_the_limit_inside_a_running_loop():
    running, seen, three = [], [], asyncio.Barrier(3)

    async def target(question):
        running.append(question)
        seen.append(len(running))
        await asyncio.wait_for(three.wait(), 30)
        running.remove(question)
        return question

    async def echoes(output, input):
        return output == input

    def run():
        return evaluate(list("abcdefghi"), target, checks=[echoes], concurrency=3)

    async def cell():
        return run()

    # In a thread, since a browser test may have left this one's loop running.
    results = []
    thread = threading.Thread(target=lambda: results.append(asyncio.run(cell())))
    thread.start()
    thread.join()
    assert (results[0].verdict, max(seen)) == ("pass", 3)


ANSWERS = [
    # What the function returns, its status without a threshold, and with one of 0.
    (True, "pass", "error"),
    (False, "fail", "error"),
    (np.bool_(False), "fail", "error"),
    ((False, "why"), "fail", "error"),
    (1, "error", "pass"),
    (np.float32(-0.5), "error", "fail"),
    ((0.0, "why"), "error", "pass"),
    *[(odd, "error", "error") for odd in (None, "pass", "1", np.nan, np.inf, pd.NA, [True], {"pass": True}, 10**400)],
    *[(odd, "error", "error") for odd in ((True, False), ("why", True), np.array([True]), object(), (True,))],
]


def test_only_a_clear_answer_can_pass():
    def answer(output):
        return ANSWERS[output][0]

    checks = [answer, {"id": "scored", "function": answer, "threshold": 0}]
    checks.append({"id": "negated", "function": answer, "negate": True})
    result = evaluate([{"input": "q", "output": number} for number in range(len(ANSWERS))], checks=checks)

    assert statuses(result, "answer") == [plain for _, plain, _ in ANSWERS]
    assert statuses(result, "scored") == [scored for _, _, scored in ANSWERS]
    assert statuses(result, "negated") == [{"pass": "fail", "fail": "pass"}.get(one, one) for _, one, _ in ANSWERS]
    assert result.to_pandas()["answer.reason"][3] == "why"


def test_a_function_gets_copies_of_what_it_names_and_only_where_it_applies():
    calls = []

    def spoils(output):
        output.clear()
        raise RuntimeError("broken")

    def records(**given):
        calls.append(given)
        return True

    rows = [{"input": "q", "output": {"n": 1}, "kind": "x"}, {"input": "r", "output": {"n": 2}, "kind": "y"}]
    chosen = {"function": records, "where": {"kind": "y"}, "output": {"path": "$.n"}}
    result = evaluate(rows, checks=[spoils, chosen, same])

    assert calls == [{"output": 2, "expected": None, "input": "r", "metadata": {"kind": "y"}}]
    assert {name: check["status"] for name, check in result.checks.items()} == {
        "spoils": "error",
        "records": "pass",
        "same": "unsupported",
    }
    assert [case["output"] for case in result.cases()] == [{"n": 1}, {"n": 2}]
    assert result.checks["records"]["assurance"] == "reported"


def test_a_function_check_with_no_function_never_passes():
    check = {"scorer": "function", "config": {"key": "k", "fingerprint": "f"}}
    assert evaluate(ROWS, str.upper, checks=[check]).verdict == "inconclusive"


@pytest.mark.parametrize(("assurance", "status"), [("reported", "pass"), ("independently_observed", "unsupported")])
def test_an_endpoint_that_evalbook_called_cannot_answer_for_a_function(assurance, status):
    check = Check({"id": "k", "scorer": "function", "config": {"key": "k", "fingerprint": "f"}})
    sample = Sample(output="x", output_metadata={"functions": {"k": {"value": True}}}, assurance=assurance)
    assert check.apply(sample).status == status


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"data": []}, "no rows"),
        ({"data": {"input": ["a"]}}, "not dict"),
        ({"data": [*ROWS, 3]}, "Row 3 is 3"),
        ({"data": [{"input": "a", "raw": b"x"}]}, "Row 1, column “raw”: a value of type bytes"),
        ({"data": pd.DataFrame([[1, 2]], columns=["input", "input"])}, "Two columns"),
        ({"data": ROWS * 2}, "^The data, row 3: the id “a” is used twice"),
        ({"data": "absent.csv"}, "absent.csv"),
        ({"fields": {"expected": "expectd"}}, "the data has no column “expectd”. Did you mean “expected”"),
        ({"checks": []}, "checks"),
        ({"checks": same}, "Give a list"),
        ({"checks": ["exat"]}, "Did you mean “exact”"),
        ({"checks": [same, same]}, "Two checks"),
        ({"checks": [lambda text: True]}, "takes “text”"),
        ({"checks": [lambda input: True]}, "must take “output”"),
        ({"checks": [{"function": same, "treshold": 1}]}, "treshold"),
        ({"target": lambda question, expected: expected}, "expected"),
        ({"target": None}, "no outputs"),
        ({"subject": {"raw": b"x"}}, "type bytes"),
        ({"models": {"m": {"base_url": "http://127.0.0.1", "model": "m", "api_key": "k"}}}, "api_key"),
        ({"concurrency": 0}, "concurrency"),
        ({"baseline": "absent.zip"}, "absent.zip"),
    ],
)
def test_bad_input_is_refused_before_any_call(given, message):
    calls = []
    with pytest.raises(Refusal, match=message):
        evaluate(**{"data": ROWS, "target": calls.append, "checks": [same]} | given)
    assert calls == []


def test_a_judges_model_is_kept_for_the_call_only(monkeypatch, request):
    endpoint = FakeEndpoint()
    request.addfinalizer(endpoint.stop)
    endpoint.answer = lambda sent: verdict('"A"' in sent.message)
    monkeypatch.setenv("JUDGE_KEY", "sk-0123456789")
    models = {"grader": {"base_url": endpoint.url, "model": "large", "api_key_env": "JUDGE_KEY"}}
    judge = {"scorer": "judge", "config": {"model": "grader", "rubric": "It is right."}}

    result = evaluate(ROWS, str.upper, checks=[judge], models=models, subject={"seed": np.int64(1)})

    assert (statuses(result, "judge"), result.report["body"]["subject"]) == (["pass", "fail"], {"seed": 1})
    assert [sent.headers["Authorization"] for sent in endpoint.requests] == ["Bearer sk-0123456789"] * 2
    assert result.client.find_model("grader") is None


def test_text_stays_text_in_a_terminal_and_in_jupyter(capsys):
    check = {"id": "<i>", "function": lambda output: (False, "<script>\x1b[2J")}
    result = evaluate(ROWS, str.upper, checks=[check], progress=True)

    assert "[####################] 2 of 2, 2 failed" in capsys.readouterr().err
    assert repr(result).startswith("Fail: ")
    assert "<script>\\u001b[2J" in repr(result)
    assert "&lt;script&gt;" in result._repr_html_()
    assert "<script>" not in result._repr_html_()
    assert "<i>" not in result._repr_html_()


def test_with_a_url_it_is_stored_on_that_server(api, server, site, monkeypatch):
    here = evaluate(ROWS, str.lower, checks=[same])
    monkeypatch.setenv("EVALBOOK_URL", server.url)
    monkeypatch.setenv("EVALBOOK_API_KEY", api.key)
    result = evaluate(ROWS, str.upper, checks=[same], baseline=here)

    assert (result.verdict, result.checks["same"]["comparison"]["fixed"]) == ("pass", 2)
    page = site.session.get(result.url)
    assert (page.status_code, "same" in page.text) == (200, True)


def test_annotations_may_name_what_only_a_type_checker_imports():
    def target(question: Absent) -> Absent:  # noqa: F821
        return question

    def same(output: Absent, input: Absent):  # noqa: F821
        return output == input

    assert evaluate(["a"], target, checks=[same]).verdict == "pass"
