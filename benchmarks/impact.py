"""The funnel over many outcomes, and the cost of one more."""

from collections.abc import Iterator
from itertools import count

from benchmarks.support.trial import Trial
from evalbook.impact.record import record_outcomes
from evalbook.impact.schemas import MAX_OUTCOMES_AT_ONCE, OutcomeSchema
from examples.codebook.outcomes import factory_outcomes, outcome, tell

ROWS = 100_000
_STORY = ("card_finished", "pr_merged", "deployed")


def _history(trial: Trial, cards: int) -> Iterator[dict[str, object]]:
    """Four events a card. Every tenth card causes an issue, and every hundredth has that issue withdrawn."""
    for card in range(cards):
        days_ago = trial.random.randrange(10, 180)
        for step, kind in enumerate(_STORY):
            yield outcome(kind, card, days_ago=days_ago - step / 10)
        yield outcome("pr_closed" if card % 10 else "production_issue", card, days_ago=days_ago - 1, id=f"last-{card}")
        if card % 100 == 0:
            yield outcome("report_withdrawn", None, withdraws=f"last-{card}")


def run(trial: Trial) -> None:
    cards = trial.rows // 4
    with trial.serving() as api, trial.peer() as codebook:
        # Stored in batches by the verb that the peer's route calls, as one request each would take minutes.
        outcomes = OutcomeSchema(many=True).load(list(_history(trial, cards)))
        with trial.server.app.app_context():
            for first in range(0, len(outcomes), MAX_OUTCOMES_AT_ONCE):
                record_outcomes(api.actor, outcomes[first : first + MAX_OUTCOMES_AT_ONCE], f"link:{codebook.link_id}")
        successes = cards - len(range(0, cards, 10)) + len(range(0, cards, 100))
        answer = trial.repeated("the funnel", "peer", lambda: factory_outcomes(codebook.link))
        assert (answer["deployed"], answer["observed_success"]) == (cards, successes), answer
        assert trial.get("the funnel", "impact")["deployed"] > 0
        trial.page("the funnel", "impact", "eployed")
        trial.page("cards behind a figure", "impact/cards", "/impact/cards/", figure="troubled")

        new = count(cards)
        trial.repeated("one more outcome", "peer", lambda: tell(codebook.link, outcome("deployed", next(new))))
        assert factory_outcomes(codebook.link)["deployed"] == next(new)
        batch = list(_history(trial, 240))
        with trial.timing(f"{len(batch)} more outcomes"):
            answer = api.post("outcomes", {"outcomes": batch})
        assert len(batch) in answer.values(), answer
