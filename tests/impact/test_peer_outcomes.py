import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from pathlib import Path

from evalbook.impact.meaning import KINDS
from examples.codebook.outcomes import STAGES, factory_outcomes, outcome, tell
from tests.support.api import Api

NOW = datetime.now(UTC)
# A card's history, as kind@days ago[/commit], and its declared done, accepted, deployed and observed success.
HISTORIES = {
    "card_finished@9": "1000",
    "card_finished@9 card_dropped@8": "0000",
    "card_finished@9 reopened@8": "0000",
    "card_finished@9 reopened@8 card_finished@7": "1000",
    "card_finished@9 card_dropped@9": "0000",
    "pr_merged@9 pr_closed@9": "0100",
    "pr_closed@9": "0000",
    "pr_merged@9 pr_reverted@8": "0000",
    "pr_merged@9 pr_reverted@9": "0000",
    "pr_merged@9 pr_reverted@8 pr_merged@7": "0100",
    "deployed@6.99": "0010",
    "deployed@7": "0011",
    "deployed@9 rolled_back@1": "0000",
    "deployed@9 rolled_back@9": "0000",
    "deployed@9 production_issue@9": "0010",
    "deployed@9 production_issue@2": "0010",
    "deployed@9 production_issue@1.9": "0011",
    "card_finished@10 deployed@9 reopened@8 card_finished@7": "1010",
    "pr_merged@10 deployed@9 pr_reverted@8": "0010",
    "pr_merged@11 pr_reverted@10 deployed@9": "0010",
    "deployed@20/a production_issue@19 deployed@9/b": "0011",
    "deployed@20/a production_issue@19 deployed@9/a": "0010",
    "deployed@20/a deployed@2/a": "0010",
    "deployed@20 rolled_back@19 deployed@9": "0011",
    "human_override@9": "0000",
    "deployed@9 production_issue@8 human_override@7": "0010",
    "deployed@9 celebrated@8": "0011",
}


def stages(link, factory=3):
    answer = factory_outcomes(link, factory)
    return "".join(str(answer[stage]) for stage in STAGES)


def test_each_history_means_what_the_definitions_say(codebook):
    # Some histories are minutes short of the window, so not the time at which the tests were collected.
    started = datetime.now(UTC)
    for card, history in enumerate(HISTORIES):
        for step in reversed(history.split()):
            kind, days, commit = [*step.replace("/", "@").split("@"), None][:3]
            moment = (started - timedelta(days=float(days))).isoformat()
            tell(codebook.link, outcome(kind, card, factory_id=card, occurred_at=moment, commit_sha=commit))
    assert {history: stages(codebook.link, card) for card, history in enumerate(HISTORIES)} == HISTORIES


def test_an_outcome_is_stored_once_under_any_key(codebook):
    merged = outcome("pr_merged", 1, id=5)
    assert tell(codebook.link, merged) is False
    assert tell(codebook.link, merged) is True
    assert tell(codebook.link, merged | {"id": "5", "card_id": 2}, "another key") is True
    assert stages(codebook.link) == "0100"


def test_a_withdrawal_takes_back_its_outcome_and_can_itself_be_withdrawn(codebook):
    def after(kind, card, **more):
        tell(codebook.link, outcome(kind, card, **more))
        return stages(codebook.link)

    assert after("report_withdrawn", None, id="w1", withdraws="merge") == "0000"
    assert after("pr_merged", 1, id="merge") == "0000"
    assert after("report_withdrawn", None, id="w2", withdraws="w1") == "0100"
    assert after("report_withdrawn", None, id="self", withdraws="self") == "0100"
    assert after("celebrated", 1, withdraws="merge") == "0100"
    assert after("report_withdrawn", 2, id="w3", withdraws="w2") == "0000"


def test_a_link_sees_only_its_own_events_and_says_when_it_has_none(api, stranger, codebook, link_codebook):
    second, foreign = link_codebook(api, workspace_id="45"), link_codebook(stranger)
    tell(codebook.link, outcome("pr_merged", 1, id="1"))
    api.post("outcomes", {"outcomes": [outcome("pr_reverted", 1, id="1")]})
    nothing = {"available": False, "reason": "EvalBook has received no outcomes for factory 3 over this link."}
    assert factory_outcomes(second.link) == factory_outcomes(foreign.link) == nothing
    assert factory_outcomes(codebook.link, 4)["available"] is False
    for other in (second, foreign):
        assert tell(other.link, outcome("pr_reverted", 1, id="1")) is False
        tell(other.link, outcome("report_withdrawn", 1, withdraws="1"))
    assert stages(codebook.link) == "0100"


def test_a_faulty_event_is_refused_by_field_and_a_newer_one_is_kept(codebook):
    good = outcome("pr_merged", 1)
    for field, value in [("id", None), ("occurred_at", "2026-01-01T10:00:00"), ("card_id", "a\0b"), ("kind", 7)]:
        refusal = codebook.refusal("events", type="outcome.observed", outcome=good | {field: value})
        assert list(refusal["fields"]) == [f"outcome.{field}"]
    assert list(codebook.refusal("events", type="outcome.observed", outcome=[])["fields"]) == ["outcome"]
    assert codebook.refusal("events", type="outcome.seen")["code"] == "UNKNOWN_EVENT_TYPE"
    assert factory_outcomes(codebook.link)["available"] is False
    tell(codebook.link, outcome("production_issue", None, severity={"level": 1}, note=[], commit_sha=""))
    assert stages(codebook.link) == "0000"


def random_events(chance, count):
    kinds = [*KINDS, "deployed", "deployed", "pr_merged", "report_withdrawn", "celebrated"]
    return [
        outcome(
            chance.choice(kinds),
            chance.randrange(count // 6),
            id=number,
            factory_id=chance.choice([3, 4]),
            occurred_at=(NOW - timedelta(days=chance.choice([30, 20, 15, 9, 1]))).isoformat(),
            commit_sha=chance.choice("ab"),
            withdraws=chance.randrange(count),
        )
        for number in range(count)
    ]


def cards_of(api, source):
    cards = api.list("impact/cards", source=source)
    return {card["card_id"]: card | {"id": None, "source": None} for card in cards}


def test_any_order_and_duplication_gives_the_same_impact(server):
    for seed in range(3):
        chance, seen = random.Random(seed), []
        events = random_events(chance, 300)
        for event in events:
            if event["kind"] != "report_withdrawn":
                del event["withdraws"]
        for batch in (600, 60, 23):
            api, sent = Api(server, server.new_project()), events + chance.choices(events, k=100)
            chance.shuffle(sent)
            answers = [api.post("outcomes", {"outcomes": sent[at : at + batch]}) for at in range(0, len(sent), batch)]
            assert sum(answer["accepted"] for answer in answers) == len(events)
            withdrawn = {event["id"] for event in api.list("outcomes") if event["withdrawn"]}
            seen.append((api.get("impact"), api.get("impact", factory_id=3), cards_of(api, "api"), withdrawn))
        assert seen[0] == seen[1] == seen[2]
        assert withdrawn
        assert all(seen[0][0][stage] for stage in STAGES)


def test_racing_senders_store_each_event_once_and_lose_none(api_on_both, link_codebook):
    racing, orderly = link_codebook(api_on_both), link_codebook(api_on_both, workspace_id="45")
    events = random_events(random.Random(1), 42)
    events.sort(key=lambda event: event["card_id"])
    with ThreadPoolExecutor(8) as pool:
        duplicates = list(pool.map(lambda event: tell(racing.link, event), [e for e in events for _ in range(2)]))
    for event in events:
        tell(orderly.link, event)
    assert duplicates.count(False) == len(events)
    assert cards_of(api_on_both, f"link:{racing.link_id}") == cards_of(api_on_both, f"link:{orderly.link_id}") != {}
    assert factory_outcomes(racing.link) == factory_outcomes(orderly.link)


def test_the_stand_in_sends_an_outcome_and_shows_the_funnel(codebook):
    link = codebook.link

    def run(*arguments):
        options = ["--url", link.evalbook_url, "--secret", link.secret, "--project", str(link.project_id)]
        command = [sys.executable, "-m", "examples.codebook", *options, *arguments]
        return subprocess.check_output(command, text=True, cwd=Path(__file__).parents[2])

    assert (
        run("outcome", "deployed", "--card", "8", "--days-ago", "9", "--id", "x") == '{"id": "x", "duplicate": false}\n'
    )
    assert run("funnel") == "Declared done: 0\nAccepted: 0\nDeployed: 1\nObserved success: 1\n"
