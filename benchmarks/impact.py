"""The funnel over many outcomes, as CodeBook asks for it and as a page, and the cost of one more outcome."""

from collections.abc import Callable, Iterator
from itertools import count
from pathlib import Path
from statistics import median

from benchmarks.support.measure import Figure, serving, timed
from evalbook.impact.record import record_outcomes
from evalbook.impact.schemas import MAX_OUTCOMES_AT_ONCE, OutcomeSchema
from examples.codebook.outcomes import factory_outcomes, outcome, tell
from tests.support.api import Api
from tests.support.peer import CodeBook
from tests.support.site import Site

SIZES = (100_000,)
_STORY = ("card_finished", "pr_merged", "deployed")


def _history(cards: int) -> Iterator[dict[str, object]]:
    """Four events a card. Every tenth card causes an issue, and every hundredth has that issue withdrawn."""
    for card in range(cards):
        days_ago = 10 + card % 170
        for step, kind in enumerate(_STORY):
            yield outcome(kind, card, days_ago=days_ago - step / 10)
        yield outcome("pr_closed" if card % 10 else "production_issue", card, days_ago=days_ago - 1, id=f"last-{card}")
        if card % 100 == 0:
            yield outcome("report_withdrawn", None, withdraws=f"last-{card}")


def _milliseconds(work: Callable[[], object]) -> float:
    return median(timed(work)[1] for _ in range(9)) * 1000


def run(folder: Path, rows: int) -> Iterator[Figure]:
    cards = max(1, rows // 4)
    with serving(folder, "--allow-host", "127.0.0.1") as server:
        api = Api(server, server.new_project())
        codebook, site = CodeBook(api), Site(server, api.actor)
        # Stored in batches by the verb that the peer's route calls, as one request each would take minutes.
        outcomes = OutcomeSchema(many=True).load(list(_history(cards)))
        with server.app.app_context():
            for first in range(0, len(outcomes), MAX_OUTCOMES_AT_ONCE):
                record_outcomes(api.actor, outcomes[first : first + MAX_OUTCOMES_AT_ONCE], f"link:{codebook.link_id}")
        successes = cards - len(range(0, cards, 10)) + len(range(0, cards, 100))
        answer = factory_outcomes(codebook.link)
        assert (answer["deployed"], answer["observed_success"]) == (cards, successes), answer

        yield Figure("funnel for a peer", _milliseconds(lambda: factory_outcomes(codebook.link)), "ms", 200)
        yield Figure("Impact page", _milliseconds(lambda: site.text("impact")), "ms", 200)
        yield Figure("cards behind a figure", _milliseconds(lambda: site.text("impact/cards?figure=troubled")), "ms")
        new = count(cards)
        yield Figure(
            "one more outcome", _milliseconds(lambda: tell(codebook.link, outcome("deployed", next(new)))), "ms"
        )
        api_batch = {"outcomes": list(_history(240))}
        yield Figure("963 outcomes with a key", timed(lambda: api.post("outcomes", api_batch))[1] * 1000, "ms")
        codebook.unlink()
