import json
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from io import BytesIO

import pytest
from openpyxl import Workbook

from tests.support.gates import GOOD, gate, gate_all, gate_suite

HEADER = "scorer,min,max,pass_at,id,subject,score\n"
ROWS = [
    {"scorer": "quality", "id": 1, "subject": "card:1", "score": 4, "scored_at": "2026-10-15T02:00:00+02:00"},
    {"scorer": "quality", "min": 1, "max": 5, "pass_at": 4},
    {"scorer": "risk", "min": 0, "max": 100, "pass_at": 20, "lower_is_better": True, "subject": "007", "score": 20.5},
    {"scorer": "review", "pass_labels": ["ship"], "fail_labels": ["block", "redo"], "subject": 1, "score": "redo"},
    {"scorer": "review", "subject": 2, "score": None, "reason": "Timed out, é"},
]
FROM_EXCEL = (
    "\ufeffScorer,Min,Max,Pass at,Lower is better,Pass labels,Fail labels,ID,Subject,Score,Scored at,Reason,Team\r\n"
    "quality,,,,,,,1,card:1,4.0,2026-10-15,,a\r\nquality ,1,5,4,,,,,,,,,\r\nrisk,0,100,20,TRUE,,,,007,20.5,,,\r\n"
    'review,,,,,ship,redo | block,,1,Redo,,,\r\n,,,,,,,,,,,,\r\nreview,,,,,,,,2,,,"Timed out, é",\r\n'
)


def upload(api, text, name="legacy.csv"):
    return api.upload("legacy/imports", (name, text.encode()))


def stored(api):
    scorers = api.list("legacy/scorers")
    return {scorer["name"]: (scorer["scale"], api.list(f"legacy/scorers/{scorer['id']}/results")) for scorer in scorers}


def test_results_keep_their_scales_however_the_file_was_saved_and_a_repeat_adds_nothing(api, stranger):
    lines = "\n".join(map(json.dumps, ROWS))
    first = upload(api.as_role("member"), lines, "legacy.jsonl").json()
    assert first == {"new_scorers": 3, "new_results": 4, "duplicate_results": 0, "notes": []}
    results = [result for _, results in stored(api).values() for result in results]
    assert [(r["subject"], r["score"], r["status"]) for r in results] == [
        ("card:1", 4, "pass"),
        ("007", 20.5, "fail"),
        ("1", "redo", "fail"),
        ("2", None, "undecided"),
    ]
    assert {result["assurance"] for result in results} == {"legacy_reported"}
    assert "The column “Team” was not imported." in upload(stranger, FROM_EXCEL).json()["notes"]
    assert stored(stranger) == stored(api)
    again = upload(api, FROM_EXCEL).json()
    assert (again["new_scorers"], again["new_results"], again["duplicate_results"]) == (0, 0, 4)


def test_a_faulty_file_is_refused_by_line_and_leaves_nothing(api):
    for row, problem in {
        "q,,,,2,b,6": "is not on the scorer's scale (1 to 5, passing at 4 or more)",
        "q,,,,2,b,nan": "score must be a number",
        'q,,,,2,b,"4,5"': "score must be a number",
        "q,,,,1,a,3": "already has a result with the id 1",
        "q,0,10,7,,,": "already has another scale",
        "other,,,,2,b,3": "gives “other” a scale",
        "other,1,5,,,,": "pass_at is empty",
        "other,1,5,6,,,": "pass_at from min to max",
        "q,,,,2,,3": "subject is missing",
        ",,,,2,b,3": "scorer is missing",
    }.items():
        message = upload(api, f"{HEADER}q,1,5,4,1,a,5\n{row}\n").json()["error"]["message"]
        assert message.startswith("legacy.csv, line 3:"), message
        assert problem in message
    for text, problem in {
        "scorer,min,max,pass_at,lower_is_beter\nq,1,5,2,true": "Did you mean “lower_is_better”?",
        "scorer,min,max,pass_at,subject,value\nq,1,5,2,a,3": "needs a score column",
        "scorer,subject,score,scored_at\nq,a,3,1/2/2026": "scored_at must be written like",
        "scorer,pass_labels,fail_labels\nq,ok,OK": "listed twice",
        HEADER: "no rows",
    }.items():
        assert problem in upload(api, text).json()["error"]["message"]
    assert stored(api) == {}


def test_racing_imports_store_each_result_once(api_on_both):
    def part(first):
        rows = "".join(f"q,1,5,4,{number},card:{number},5\n" for number in range(first, first + 400))
        return upload(api_on_both, HEADER + rows).json()

    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(part, (0, 0, 200, 400)))
    assert [sum(answer[name] for answer in answers) for name in ("new_scorers", "new_results")] == [1, 800]
    assert sorted(int(result["id"]) for result in stored(api_on_both)["q"][1]) == list(range(800))


def test_a_shadow_comparison_pairs_the_latest_words_and_no_gate_counts_it(api, site, stranger, codebook):
    suite = gate_suite(api)
    scores = {0: 5, 1: 4, 2: 5, 3: 1, 4: 2, 5: 3, 6: 1, 7: 1, 8: 1, "unscored": "", "unseen": 5, "shared": 5}
    rows = [f"q,1,5,4,card:{card},{score},2026-10-15" for card, score in scores.items()]
    text = "\n".join(["scorer,min,max,pass_at,subject,score,scored_at", *rows, "q,,,,0,1,2026-01-01", "q,,,,ABC123,1,"])
    assert "Imported 1 scorer and 14 results." in site.post("impact/legacy", files={"file": ("l.csv", text)}).text
    gate_all(api, suite, {0: False})
    gate_all(api, suite, {card: card in (0, 1, 3, 4) for card in [*range(9), "unscored", "shared"]})
    api.report(gate(api, suite, "other", False, commit_sha="abc123"))
    codebook.gate(suite, GOOD | {"resource_id": "card:shared"})

    scorer = api.list("legacy/scorers")[0]["id"]
    path = f"legacy/scorers/{scorer}/shadow/{suite}"
    shadow = api.get(path)
    assert shadow["matrix"] == {"pass": {"pass": 2, "fail": 1}, "fail": {"pass": 2, "fail": 5}}
    assert (shadow["agreement"], shadow["kappa"]) == (0.7, pytest.approx((0.7 - 0.54) / 0.46))
    assert shadow["left_out"] == {"not_evaluated": 1, "undecided": 1, "ambiguous": 1}
    disagreements = [(d["subject"], d["score"], d["verdict"]) for d in api.list(f"{path}/disagreements")]
    assert disagreements == [("card:2", 5, "fail"), ("card:3", 1, "pass"), ("card:4", 2, "pass")]
    assert "agrees with it on 7 of 10 subjects" in site.text(f"impact/legacy/{scorer}", suite_id=suite)
    assert "It passed 5 of 14 results" in site.text(f"impact/legacy/{scorer}")

    assert stranger.refusal(path, method="GET")["status"] == 404
    assert api.refusal(f"legacy/scorers/{scorer}/shadow/{gate_suite(stranger)}", method="GET")["status"] == 404
    assert api.as_role("member").refusal(f"legacy/scorers/{scorer}", method="DELETE")["status"] == 403
    assert site.post(f"impact/legacy/{scorer}/remove").ok
    assert upload(api, f"{HEADER}q,0,10,7,,,").json()["new_scorers"] == 1
    assert stored(api)["q"][1] == []


def test_neither_the_order_of_rows_nor_a_reproduction_changes_a_shadow_comparison(api):
    suite = api.create_suite({"a": "right"})
    rows = "q,1,5,4,1,up,2\nq,,,,2,up,5\nq,,,,3,down,5\nq,,,,4,down,2\nq,,,,5,fixed,5"
    upload(api, HEADER + rows).raise_for_status()
    broken = api.evaluate(suite, {"a": "wrong"}, subject={"resource_id": "fixed"})
    for card in ("up", "down", "fixed"):
        api.evaluate(suite, {"a": "right"}, subject={"resource_id": card})
    api.report(api.post(f"evaluations/{broken['evaluation_id']}/reproductions", {}))

    shadow = api.get(f"legacy/scorers/{api.list('legacy/scorers')[0]['id']}/shadow/{suite['id']}")
    assert (shadow["left_out"]["undecided"], shadow["pairs"], shadow["agreement"]) == (2, 1, 1)


def test_a_refused_upload_says_why_on_the_page(site):
    refused = site.post("impact/legacy", files={"file": ("l.csv", f"{HEADER}q,1,5,4,1,a,9")})
    assert refused.status_code == 422
    assert "l.csv, line 2" in refused.text
    assert 'aria-invalid="true"' in refused.text
    assert 'type="file"' not in site.as_role("viewer").text("impact/legacy")


def test_a_workbooks_numbers_and_dates_are_read_as_typed(api):
    workbook, content = Workbook(), BytesIO()
    workbook.active.append(
        ["scorer", "min", "max", "pass_at", "lower_is_better", "id", "subject", "score", "scored_at"]
    )
    workbook.active.append(["risk", 0, 1, 0.5, True, 7, 880, 0, date(2026, 10, 15)])
    workbook.save(content)
    assert api.upload("legacy/imports", ("legacy.xlsx", content.getvalue())).ok
    (result,) = stored(api)["risk"][1]
    assert [result[name] for name in ("id", "subject", "score", "status")] == ["7", "880", 0, "pass"]
    assert result["scored_at"] == "2026-10-15T00:00:00Z"
