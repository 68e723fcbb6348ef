import csv
import io
import json
import re
from html import unescape

import pytest
from playwright.sync_api import expect

from evalbook.reports.browse import MOST_SCANNED_CASES
from evalbook.reports.verify import verify_bundle
from evalbook.rules.signatures import read_public_key
from tests.support.public_checks import GSM8K_CHECK
from tests.support.site import Site

HOSTILE = '<img src=x onerror="alert(1)">{{ 7*7 }}\x00\udc00'
CHECKS = [{"id": "answer", "scorer": "exact"}, {"id": "short", "scorer": "length", "config": {"max": 12}}]


def evaluate(api, rows, checks=CHECKS[:1], **more):
    """`rows` maps an id to its expected value, output and metadata. Returns the report's path."""
    examples = [{"id": key, "input": key, "expected": row[0], "metadata": row[2]} for key, row in rows.items()]
    outputs = {key: row[1] for key, row in rows.items() if row[1] is not None}
    return f"reports/{api.evaluate(api.create_suite(examples, checks), outputs, **more)['evaluation_id']}"


def ids_in(html):
    return [unescape(key) for key in re.findall(r'case-id">([^<]*)', html)]


def words_in(html):
    return " ".join(unescape(re.sub(r"<[^>]*>", " ", html)).split())


def link_in(html, pattern):
    return unescape(re.search(pattern, html)[1])


def all_pages(site, path, **query):
    pages = [site.text(path, **query)]
    while 'rel="next"' in pages[-1]:
        pages.append(site.text(link_in(pages[-1], r'rel="next" href="([^"]+)"')))
    return pages


def test_cases_come_failures_first_and_can_be_filtered_and_searched(api_on_both):
    site = Site(api_on_both.server, api_on_both.actor)
    rows = {
        "right": ("ÉCOLE", "ÉCOLE", {"topic": "Law"}),
        "absent": ("a_b", None, {"topic": ["Law", "Art"]}),
        "wrong": ('say "hi"', "100%\nsure", {"topic": 0}),
        "long": ({"k": "a long enough value"}, {"k": "a long enough value"}, {}),
    }
    path = evaluate(api_on_both, rows, CHECKS)

    def found(**query):
        return ids_in(site.text(path, **query))

    assert found() == ["wrong", "long", "absent", "right"]
    assert found(outcome="undecided") == found(status="missing") == found(status="undecided") == ["absent"]
    assert found(check="answer", status="pass") == ["long", "right"]
    assert found(check="short", status="fail") == found(field="topic") == found(q='"k"') == ["long"]
    assert found(field="topic", value="Law") == ["absent", "right"]
    assert found(field="topic", value="0") == found(q="%") == found(q='"hi"') == ["wrong"]
    assert (found(q="école"), found(q="_"), found(q="ABSENT")) == (["right"], ["absent"], ["absent"])
    assert found(q="nsure") == found(q="null") == found(q="\x00") == found(q="%", outcome="pass") == []
    for query in ({"check": "\x00"}, {"field": "nope"}, {"status": "x"}, {"after": "x"}):
        assert site.get(path, params=query).status_code == 422


def test_paging_and_a_bounded_search_reach_every_case_once(api, site, page):
    count = MOST_SCANNED_CASES + 20
    rows = {f"n{n}": ("a", "b" if n % 1000 == 0 else "a", {"rare": n % 100 == 0}) for n in range(count)}
    path = evaluate(api, rows)

    rare = [key for html in all_pages(site, path, field="rare", value="true") for key in ids_in(html)]
    searched = all_pages(site, path, q=f"n{count - 1}")

    assert rare == [f"n{n}" for n in sorted(range(0, count, 100), key=lambda n: n % 1000 != 0)]
    assert [ids_in(html) for html in searched] == [[], [f"n{count - 1}"]]
    assert "Keep looking" in searched[0]
    assert "No case matches" not in searched[0]
    assert len(site.text(path)) < 150_000
    page.goto(site.url(f"{path}?q=n{count - 1}"))
    expect(page.locator(".case-id")).to_have_text(f"n{count - 1}", timeout=30_000)

    assert re.search(r"only the first 10,000 of 10,020 cases.* 90 of 100 ", words_in(site.text(f"{path}/breakdown")))
    page.goto(site.url(f"{path}/breakdown"))
    expect(page.locator("#found")).to_contain_text("90 of 101", timeout=30_000)
    expect(page.locator("#found")).not_to_contain_text("only the first")


def test_the_part_that_decided_is_in_view_and_the_difference_is_marked(api, site):
    opening = "the same words " * 3_000
    html = site.text(evaluate(api, {"a": (f"{opening}in Paris", f"{opening}in Lyon", {})}))

    case = site.text(link_in(html, r'href="([^"]+)">Open this case'))

    assert "Lyon" in re.search(r'<span class="clip wide-only">(.*)', html)[1]
    assert (re.findall("<del>(.*?)</del>", case), re.findall("<ins>(.*?)</ins>", case)) == (["Lyon"], ["Paris"])


def test_the_breakdown_counts_examples_for_its_intervals_and_links_to_the_cases(api, site):
    examples = [{"id": str(n), "expected": "y", "metadata": {"topic": "Law" if n < 20 else "Art"}} for n in range(22)]
    outputs = [
        {"example_id": str(n), "repeat": repeat, "output": "y" if n < 17 else "n"}
        for n in range(21)
        for repeat in (1, 2)
    ]
    body = api.evaluate(api.create_suite(examples), outputs, repeats=2)

    html = site.text(f"reports/{body['evaluation_id']}/breakdown")

    assert re.search(r"Art 0% .* 0 of 4, 2 undecided Law 85% 64% to 94.8% 34 of 40", words_in(html))
    assert ids_in(site.text(link_in(html, r'href="([^"]+)">Art'))) == ["20 ", "20 ", "21 ", "21 "]


def test_the_breakdown_groups_values_as_a_checks_where_does(api, site):
    topics = {"a": "Straße", "b": " STRASSE ", "c": ["strasse", "Strasse"], "d": "Art"}
    check = CHECKS[0] | {"where": {"topic": "strasse"}}
    rows = {key: ("y", "n" if key == "b" else "y", {"topic": topic}) for key, topic in topics.items()}
    path = evaluate(api, rows, [check])

    html = site.text(f"{path}/breakdown")

    assert re.search(r"Passed Straße 66.7% [^A]* 2 of 3 Whiskers", words_in(html))
    assert ids_in(site.text(link_in(html, r'href="([^"]+)">Straße'))) == ["b", "a", "c"]


def test_hostile_text_stays_text_on_pages_and_in_exports(api, site):
    rows = {"<b>id": (HOSTILE, HOSTILE + "!", {HOSTILE: HOSTILE}), "formula": ({"a": 'say "hi"'}, "=1+1", {})}
    path = evaluate(api, rows, subject={"<img src=x>": "<img src=x>"}, label="<img src=x>")
    report, breakdown = site.text(path), site.text(f"{path}/breakdown")
    case = site.text(link_in(report, r'href="([^"]+)">Open this case'))

    for html in (report, breakdown, case, site.text(f"{path}/provenance"), site.text("reports"), site.text("")):
        assert "<img src=x" not in html
        assert "&lt;img src=x" in html
        assert "\x00" not in html
    assert r"{{ 7*7 }}\u0000\udc00" in case
    assert ids_in(site.text(link_in(breakdown, r'href="([^"]+)">&lt;img'))) == ["<b>id"]
    exported = api.request("GET", f"{path.replace('reports', 'evaluations')}/export").text
    assert exported == site.text(f"{path}/cases.jsonl")
    assert json.loads(exported.splitlines()[0])["output"] == HOSTILE + "!"
    row = list(csv.DictReader(io.StringIO(site.text(f"{path}/cases.csv"))))[1]
    assert (row["output"], json.loads(row["expected"])) == ("'=1+1", {"a": 'say "hi"'})
    assert float(row["checks.answer.score"]) == 0


def test_the_downloads_are_enough_to_verify_the_report(api, site):
    path = evaluate(api, {"a": ("1", "1", {})})

    key = read_public_key(site.get(f"{path}/public-key.pem").content)

    assert verify_bundle(io.BytesIO(site.get(f"{path}/bundle.zip").content), key).cases == 1
    assert site.get(f"{path}/report.json").json()["digest"] in site.text(f"{path}/provenance")


def test_reports_are_filtered_and_one_that_no_longer_counts_says_so(api, site):
    gate = {"mode": "release_gate", "subject": {"commit": "abc"}}
    suite = api.create_suite({"a": "1"}, modes=["release_gate"])
    brief = api.create_suite({"a": "1"}, modes=["release_gate"], gate_expiry_days=1e-9)
    runs = ((suite, "1"), (suite, "2"), (brief, "1"))
    old, new, expired = (api.evaluate(which, {"a": output}, **gate)["evaluation_id"] for which, output in runs)

    def listed(**query):
        return [int(number) for number in re.findall(r">#(\d+)<", site.text("reports", **query))]

    assert [listed(status=status) for status in ("current", "superseded", "expired")] == [[new], [old], [expired]]
    assert (listed(verdict="pass"), listed(suite_id=suite["id"])) == ([expired, old], [new, old])
    assert f"Superseded: report #{new}" in words_in(site.text(f"reports/{old}"))
    assert "no longer gates a release" in site.text(f"reports/{expired}")
    assert "answer good" not in site.text(f"reports/{old}")


def test_a_report_is_open_to_viewers_and_hidden_from_other_projects(api, site, stranger):
    path = evaluate(api, {"a": ("1", "1", {})})
    case = link_in(site.text(path), r'href="[^"]+(/cases/\d+)">Open')
    viewer, outsider = site.as_role("viewer"), Site(stranger.server, stranger.actor)

    for part in ("", case, "/breakdown", "/provenance", "/bundle.zip", "/report.json", "/public-key.pem", "/cases.csv"):
        assert (viewer.get(path + part).status_code, outsider.get(path + part).status_code) == (200, 404)
    assert outsider.get(evaluate(stranger, {"a": ("1", "1", {})}) + case).status_code == 404
    assert stranger.request("GET", f"{path.replace('reports', 'evaluations')}/export").status_code == 404
    assert "Run again" not in viewer.text(path)


@pytest.mark.slow
def test_gsm8k_goes_from_an_upload_to_a_report_that_can_be_searched(api, site, page, shared_data):
    dataset = api.import_dataset(shared_data / "gsm8k/test.jsonl", fields={"input": "question", "expected": "answer"})
    api.create_suite(dataset=dataset, checks=[GSM8K_CHECK])

    page.goto(site.url("evaluations/new"))
    page.get_by_label("File of outputs").set_input_files(shared_data / "gsm8k/model_solutions.jsonl")
    page.locator("select[name='fields.output']").select_option("175b_finetuning.solution")
    page.get_by_role("button", name="Run the evaluation").click()

    page.wait_for_url("**/reports/*")
    expect(page.locator(".answer")).to_have_text("Fail: answer passed 458 of 1,319; it needs 35%.")
    expect(page.locator(".check-row")).to_contain_text("34.7% 32.2% to 37.3%")
    expect(page.locator(".case").nth(11)).to_be_in_viewport(ratio=1)
    page.get_by_label("Search the cases").fill("janet’s DUCKS")
    expect(page.locator(".case")).to_have_count(1, timeout=30_000)
    page.locator(".case summary").click()
    expect(page.locator(".result ins")).to_have_text("18", timeout=30_000)
    assert "q=janet" in page.url


def test_a_report_shows_subject_and_per_example_checks_and_unchecked_cases(api, site):
    own = [{"id": "own", "scorer": "contains", "config": {"value": "x"}}]
    checks = [
        {"id": "own", "per_example": True},
        {"id": "branch", "scope": "subject", "scorer": "contains", "config": {"value": "main"}},
        *({"id": f"law{n}", "scorer": "exact", "where": {"topic": "Law"}, "required": False} for n in range(3)),
    ]
    examples = [
        {"id": "a", "expected": "y", "checks": own, "metadata": {"topic": "Law"}},
        {"id": "b", "input": [{"role": "user", "content": "Hello there"}]},
    ]
    body = api.evaluate(api.create_suite(examples, checks), {"a": "y", "b": ""}, subject={"branch": "main"})
    path = f"reports/{body['evaluation_id']}"

    html = site.text(path)
    opened = [site.text(url) for url in re.findall(r'href="([^"]+)">Open this case', html)]

    assert ids_in(html) == ids_in(site.text(path, q="", outcome="")) == ["a", "subject", "b"]
    assert "2 more checks: all passed" in html
    assert "Hello there" in html
    assert "<h3>Subject</h3>" in opened[1]
    assert "No check applies" in opened[2]
    assert ids_in(site.text(path, q="main")) == ["subject"]
    assert ids_in(site.text(path, field="topic", value="Law")) == ["a"]
    assert len(site.text(f"{path}/cases.csv").splitlines()) == 4
