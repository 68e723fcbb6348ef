import html
import re

from playwright.sync_api import expect

from evalbook.accounts.projects import create_project
from examples.codebook.cards import tell_progress
from tests.support.online import create_rule, send_complete, settled
from tests.support.peer import link_codebook  # noqa: F401
from tests.support.proposals import draft

ALL_WELL = "Nothing needs attention"
REFUSAL = "Sorry, I cannot help with that."


def test_an_empty_project_shows_the_steps_with_buttons_for_members(api, site):
    api.create_dataset({"a": "1"})

    assert re.search(r'button primary" href="[^"]+">Create a suite', site.text(""))
    assert "Create a suite" not in site.as_role("viewer").text("")


def test_the_empty_gates_page_ticks_off_what_a_gate_needs(api, site, link_codebook):  # noqa: F811
    api.post("repositories", {"full_name": "acme/api", "clone_url": "https://git.example.com/acme/api.git"})
    api.create_suite({"a": "1"}, modes=["release_gate"], name="My gate")

    page = html.unescape(site.text("gates"))

    assert re.findall(r"<h2>(\d)\.[^<]*<span", page) == ["1", "3"]
    assert re.findall(r'button primary" href="[^"]+">([^<]+)', page) == ["Register a runner"]
    assert "--suite 'My gate' --repository acme/api" in page

    link_codebook(api)
    token = api.post("runners", {"name": "Sandbox"})["token"]
    api.request(
        "POST", "runner/exchange", json={"isolation": "container"}, headers={"Authorization": f"Bearer {token}"}
    )
    assert re.findall(r"<h2>(\d)\.[^<]*<span", site.text("gates")) == ["1", "2", "3", "4"]


def test_only_a_suites_latest_report_asks_for_attention(api, site):
    mended, broken = (api.create_suite({"a": "1"}, name=name) for name in ("Mended", "Broken"))
    for suite, output in ((mended, "2"), (broken, "1"), (mended, "1"), (broken, "2")):
        api.evaluate(suite, {"a": output})
    api.evaluate(broken, {"a": "1"}, label="reproduction")
    waiting = api.start(mended, more=True)

    attention, rest = site.text("").split("In progress")

    assert "Needs attention: 1 suite not passing." in attention
    assert "Broken" in attention
    assert "Mended" not in attention
    assert f"/evaluations/{waiting['id']}" in rest


def test_a_blocked_gate_needs_attention_though_its_suite_has_since_passed(api, site):
    suite = api.create_suite({"a": "1"}, modes=["release_gate"])
    for build, output in (("broken", "2"), ("sound", "1")):
        api.evaluate(suite, {"a": output}, mode="release_gate", subject={"build": build})

    attention = site.text("").split("Recent reports")[0]
    assert ("Needs attention: 1 blocked gate." in attention, ALL_WELL in attention) == (True, False)
    assert re.findall(r'/gates/\d+">\s*build (\w+)', attention) == ["broken"]

    api.evaluate(suite, {"a": "2"}, mode="release_gate", subject={"build": "broken"})
    attention = site.text("").split("Recent reports")[0]
    assert ("Needs attention: 1 blocked gate." in attention, "passed 0 of 1" in attention) == (True, True)

    api.evaluate(suite, {"a": "1"}, mode="release_gate", subject={"build": "broken"})
    assert ALL_WELL in site.text("")


def test_a_drop_leads_from_the_overview_to_a_trace_an_example_and_a_proposal(api, site, page):
    rule = create_rule(api, name="<b>Manners")
    for matched, output in ((50, "please"), (100, REFUSAL)):
        send_complete(api, [output] * 50)
        settled(api, rule, matched)
        assert (f'/online/{rule["id"]}">&lt;b&gt;Manners' in site.text("")) == (output == REFUSAL)

    page.goto(site.url(""))
    expect(page.locator(".notice")).to_contain_text("polite dropped just now, from 100% to 0%")
    page.get_by_role("link", name="Manners").click()
    page.get_by_role("row", name=REFUSAL).first.get_by_role("link").click()
    expect(page.locator(".answer")).to_contain_text("It fails polite")
    page.get_by_role("link", name="Add to dataset").click()
    page.get_by_label("Name of the new dataset").fill("From production")
    page.get_by_role("button", name="Add the examples").click()
    page.get_by_role("link", name="See the failures like it").click()
    expect(page.locator(".answer")).to_contain_text("50 of the 50 results")
    page.get_by_role("button", name="Draft a proposal").click()
    expect(page.get_by_label("Problem")).to_have_value(re.compile("dropped from 100% to 0%"))


def test_a_proposal_needs_attention_until_it_is_sent_and_while_it_is_blocked(api, site, link_codebook):  # noqa: F811
    suite, codebook = api.create_suite({"a": "1"}), link_codebook(api)
    failed, _ = (api.evaluate(suite, {"a": output})["evaluation_id"] for output in "21")
    proposal = draft(api, failed)
    assert ("1 proposal to send" in site.text(""), ALL_WELL in site.as_role("member").text("")) == (True, True)
    api.post(f"proposals/{proposal['id']}/send", {})

    for revision, status in enumerate(("queued", "blocked", "in_progress"), 1):
        tell_progress(codebook.link, proposal["id"], status, revision)
        page = site.text("")
        assert ("1 proposal is blocked" in page, ALL_WELL not in page) == (status == "blocked",) * 2


def test_people_land_in_the_project_they_last_used(site, server, actor):
    with server.app.app_context():
        second = create_project(actor, "Second").id
    assert site.get("/").url == site.url("")

    site.text(f"/p/{second}/reports")

    assert site.get("/").url == site.url(f"/p/{second}/")
