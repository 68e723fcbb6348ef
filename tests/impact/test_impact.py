import html
import re
from collections import Counter

import pytest
from scipy.stats import binomtest

from evalbook.impact.prediction import Prediction, Record
from examples.codebook.outcomes import outcome, tell
from tests.support.gates import GOOD, gate, gate_all, gate_suite
from tests.support.site import Site


def post(api, *outcomes):
    return api.post("outcomes", {"outcomes": list(outcomes)})


def words(page):
    return " ".join(html.unescape(re.sub("<[^>]+>", " ", page)).split())


def test_outcomes_posted_with_a_key_are_stored_whole_and_once(api, stranger):
    merged, typo = outcome("pr_merged", "card:7", note="a\0b\udc00"), outcome("pr_merge", 8)
    for faulty, field in [
        (outcome("deployed", None), "card_id"),
        (outcome("report_withdrawn", 7), "withdraws"),
        (outcome("deployed", 7, withdraws="1"), "withdraws"),
        (outcome("deployed", 7, commit="a"), "commit"),
    ]:
        assert list(api.refusal("outcomes", {"outcomes": [merged, faulty]})["fields"]) == [f"outcomes.1.{field}"]
    assert "at most 1,000" in api.refusal("outcomes", {"outcomes": [{}] * 1001})["message"]
    assert api.get("impact") == {"available": False, "reason": "EvalBook has received no outcomes."}
    assert post(api.as_role("member"), merged, merged, typo) == {
        "accepted": 2,
        "duplicates": 1,
        "unknown_kinds": ["pr_merge"],
    }
    assert [(o["card_id"], o["note"]) for o in api.list("outcomes")] == [("7", "a\0b\udc00"), ("8", None)]
    assert [card["card_id"] for card in api.list("impact/cards", figure="accepted")] == ["7"]
    assert stranger.list("outcomes") == stranger.list("impact/cards") == []


def test_only_an_admin_changes_the_window_and_it_applies_to_past_deploys(api, site):
    post(api, outcome("deployed", 1, days_ago=5), outcome("deployed", 2, days_ago=20))
    post(api, outcome("production_issue", 2, days_ago=10))

    def figures():
        return [api.get("impact")[name] for name in ("window_days", "observed_success", "window_open", "troubled")]

    assert figures() == [7, 1, 1, 0]
    assert api.as_role("member").refusal("impact/settings", {"window_days": 3}, "PUT")["status"] == 403
    member = site.as_role("member")
    assert member.post("impact", {"window_days": 3}).status_code == 403
    assert "window_days" not in member.text("impact")
    refused = site.post("impact", {"window_days": "0"})
    assert (refused.status_code, 'aria-invalid="true"' in refused.text, 'value="0"' in refused.text) == (
        422,
        True,
        True,
    )
    assert site.post("impact", {"window_days": 3}).ok
    assert figures() == [3, 2, 0, 0]
    assert api.request("PUT", "impact/settings", json={"window_days": 14}).ok
    assert figures() == [14, 0, 1, 1]


def test_a_gate_answers_for_the_changes_it_passed_and_every_figure_opens_onto_its_cards(api_on_both, link_codebook):
    api, suite = api_on_both, gate_suite(api_on_both)
    gate_all(api, suite, {"fixed": False, "overridden": False})
    gate_all(api, suite, dict.fromkeys(["reverted", "issue", "fixed", "held", "open", "unmerged", "old"], True))
    post(api, outcome("pr_merged", "overridden"), outcome("human_override", "overridden", note="<b>Urgent</b>"))
    post(api, outcome("pr_reverted", "overridden"))
    # The later pass is of the repair, and must not take the blame.
    gate_all(api, suite, {"overridden": True})
    post(
        api,
        *(outcome("pr_merged", card, commit_sha="squashed") for card in ("reverted", "issue")),
        outcome("pr_reverted", "reverted"),
        outcome("production_issue", "issue"),
        outcome("deployed", "fixed", days_ago=9),
        outcome("pr_merged", "held", days_ago=9),
        outcome("production_issue", "held", id="mistake"),
        outcome("report_withdrawn", None, withdraws="mistake"),
        outcome("pr_merged", "open", days_ago=20),
        outcome("deployed", "open", days_ago=1),
        outcome("card_finished", "unmerged"),
        outcome("pr_reverted", "old", days_ago=30),
    )
    tell(link_codebook(api).link, outcome("pr_reverted", "held"))

    (found,) = api.get("impact/gates")["suites"]
    interval = pytest.approx(list(binomtest(2, 4).proportion_ci(method="wilson")))
    fates = {"harmed": 2, "held": 2, "window_open": 1, "not_live": 1, "harmed_before": 1}
    assert found["passed"] == fates | {"harm_rate": 0.5, "interval": interval}
    assert (found["not_passed"]["harmed"], found["conclusion"]) == (1, "no_clear_difference")

    site = Site(api.server, api.actor, "viewer")
    page = site.text("impact")
    assert "Of 9 cards, 1 is declared done, 3 accepted and 2 deployed; 1 ran for 7 days without trouble." in words(page)
    assert "Of 4 changes that it passed and whose fate is known, 2 were later reverted" in words(page)
    links = re.findall(r'<a href="([^"]+/cards\?[^"]+)">(.*?)</a>', page, re.DOTALL)
    assert len(links) >= 18
    for url, label in links:
        listed = re.findall(r'href="[^"]+/impact/cards/\d+"', site.text(html.unescape(url)))
        assert len(listed) == int(re.search(r"\d+", words(label))[0]), url

    cards = {card["card_id"]: f"impact/cards/{card['id']}" for card in api.list("impact/cards", source="api")}
    pages = {card: site.text(path) for card, path in cards.items()}
    assert "1 override by a person" in pages["overridden"]
    assert "&lt;b&gt;Urgent" in pages["overridden"]
    assert pages["overridden"].count("/reports/") == 2
    report = re.search(r'href="([^"]+/reports/\d+)"', pages["reverted"])[1]
    assert cards["reverted"] in site.text(report)
    assert "production issue Withdrawn" in words(pages["held"])
    assert "takes back mistake" in words(pages["held"])
    assert "takes back mistake" in words(site.text("impact/events"))
    assert Site(api.server, api.server.new_project()).get(cards["held"]).status_code == 404


def test_a_peers_gate_is_joined_to_that_peers_card(api, codebook):
    suite = gate_suite(api)
    assert codebook.gate(suite, GOOD | {"resource_id": "card:880"}).passed
    assert api.report(gate(api, suite, 0, True, resource_id={"odd": "\0"}))["body"]["verdict"] == "pass"
    post(api, outcome("production_issue", 880))
    assert api.get("impact/gates") == {"suites": []}
    tell(codebook.link, outcome("pr_reverted", 880))
    assert api.get("impact/gates")["suites"][0]["passed"]["harmed"] == 1
    assert api.get("impact/gates", factory_id=4) == {"suites": []}


def test_the_ends_of_time_break_no_page(api, site):
    moments = ("0001-01-01T00:00:00Z", "9999-12-31T23:59:59Z")
    post(api, *(outcome("deployed", moment, occurred_at=moment) for moment in moments))
    assert api.get("impact")["observed_success"] == 1
    cards = [f"impact/cards/{card['id']}" for card in api.list("impact/cards")]
    for path in ["impact?period=day", "impact/cards", "impact/cards?start=9999-12-31", "impact/events", *cards]:
        assert site.get(path).status_code == 200, path


def test_a_gate_is_said_to_predict_or_mislead_only_where_the_intervals_part():
    def conclusion(passed, not_passed):
        records = (Record(Counter(harmed=harmed, held=held)) for harmed, held in (passed, not_passed))
        return Prediction(1, "Suite", *records).conclusion

    assert conclusion((2, 98), (10, 10)) == "predicts"
    assert conclusion((10, 10), (2, 98)) == "misleads"
    assert conclusion((0, 3), (2, 1)) == "no_clear_difference"
    assert conclusion((0, 100), (0, 0)) == "nothing_to_compare"
