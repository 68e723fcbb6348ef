import re

from evalbook.accounts.projects import create_project
from examples.codebook.cards import tell_progress
from tests.proposals.drafting import draft
from tests.support.online import create_rule, send_complete, settled
from tests.support.peer import link_codebook  # noqa: F401

ALL_WELL = "Nothing needs attention"


def test_an_empty_project_shows_the_steps_with_buttons_for_members(api, site):
    api.create_dataset({"a": "1"})

    assert re.search(r'button primary" href="[^"]+">Create a suite', site.text(""))
    assert "Create a suite" not in site.as_role("viewer").text("")


def test_only_a_suites_latest_report_asks_for_attention(api, site):
    mended, broken = (api.create_suite({"a": "1"}, name=name) for name in ("Mended", "Broken"))
    for suite, output in ((mended, "2"), (broken, "1"), (mended, "1"), (broken, "2")):
        api.evaluate(suite, {"a": output})
    waiting = api.start(mended, more=True)

    attention, rest = site.text("").split("In progress")

    assert "1 suite needs attention" in attention
    assert "Broken" in attention
    assert "Mended" not in attention
    assert f"/evaluations/{waiting['id']}" in rest


def test_a_blocked_gate_needs_attention_though_its_suite_has_since_passed(api, site):
    suite = api.create_suite({"a": "1"}, modes=["release_gate"])
    for build, output in (("broken", "2"), ("sound", "1")):
        api.evaluate(suite, {"a": output}, mode="release_gate", subject={"build": build})

    attention = site.text("").split("Recent reports")[0]
    assert ("1 thing needs attention" in attention, ALL_WELL in attention) == (True, False)
    assert re.findall(r'/gates/\d+">\s*build (\w+)', attention) == ["broken"]

    api.evaluate(suite, {"a": "1"}, mode="release_gate", subject={"build": "broken"})
    assert ALL_WELL in site.text("")


def test_a_dropped_rule_needs_attention_in_a_project_without_reports(api, site):
    rule = create_rule(api, name="<b>Manners")
    for matched, output in ((50, "please"), (100, "go away")):
        send_complete(api, [output] * 50)
        settled(api, rule, matched)
        assert (f'/online/{rule["id"]}">&lt;b&gt;Manners' in site.text("")) == (output == "go away")


def test_a_proposal_needs_attention_while_it_is_blocked(api, site, link_codebook):  # noqa: F811
    suite, codebook = api.create_suite({"a": "1"}), link_codebook(api)
    failed, _ = (api.evaluate(suite, {"a": output})["evaluation_id"] for output in "21")
    proposal = api.post(f"proposals/{draft(api, failed)['id']}/send", {})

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
