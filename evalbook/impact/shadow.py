"""A legacy scorer beside a suite, on the subjects that both have judged. It decides nothing."""

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

from sqlalchemy import select

from evalbook.accounts.access import Actor
from evalbook.evaluations.models import Evaluation
from evalbook.impact.legacy import results_of
from evalbook.impact.meaning import card_key
from evalbook.impact.models import LegacyResult, LegacyScorer
from evalbook.platform.bulk import stream_rows
from evalbook.platform.paging import Page
from evalbook.reports.history import IS_OF_WHOLE_SUITE
from evalbook.rules.values import Json, as_text
from evalbook.stats.agreement import Confusion
from evalbook.stats.proportions import wilson
from evalbook.suites.models import Suite

DECIDED = ("pass", "fail")


class Disagreement(NamedTuple):
    id: int
    subject: str
    score: Json
    legacy: str
    reason: str | None
    evaluation_id: int
    verdict: str


@dataclass(frozen=True)
class Shadow:
    """The cells of `confusion` are (legacy status, suite's verdict). `left_out` counts subjects by reason."""

    confusion: Confusion[str]
    left_out: dict[str, int]
    disagreements: list[Disagreement]

    @property
    def interval(self) -> tuple[float, float] | None:
        agreement = self.confusion.agreement()
        return None if agreement is None else wilson(agreement, self.confusion.total)

    def page(self, after: int | None, limit: int = 50) -> Page[Disagreement]:
        later = [found for found in self.disagreements if found.id > (after or 0)]
        return Page(later[:limit], later[limit - 1].id if len(later) > limit else None)


class _Result(NamedTuple):
    id: int
    subject: str
    score: Json
    legacy: str
    reason: str | None
    scored_us: int | None

    @property
    def recency(self) -> tuple[bool, int]:
        """One with no time counts as older than any with one."""
        return self.scored_us is not None, self.scored_us or 0


class _Judged(NamedTuple):
    evaluation_id: int
    verdict: str


def compare_in_shadow(actor: Actor, scorer: LegacyScorer, suite_id: int) -> Shadow:
    """Each side's latest word on a subject is the one compared."""
    verdicts, ambiguous = _latest_verdicts(actor.get(Suite, suite_id))
    cells: Counter[tuple[str, str]] = Counter()
    left_out, disagreements = dict.fromkeys(("not_evaluated", "undecided", "ambiguous"), 0), []
    for subject, result in _latest_results(actor, scorer).items():
        judged = verdicts.get(subject)
        if judged is None or subject in ambiguous:
            left_out["ambiguous" if judged else "not_evaluated"] += 1
        elif result.legacy not in DECIDED or judged.verdict not in DECIDED:
            left_out["undecided"] += 1
        else:
            cells[result.legacy, judged.verdict] += 1
            if result.legacy != judged.verdict:
                disagreements.append(Disagreement(*result[:-1], *judged))
    return Shadow(Confusion(cells), left_out, sorted(disagreements, key=lambda found: found.id))


def _key(name: Json) -> str:
    return card_key(as_text(name).casefold())


def _latest_verdicts(suite: Suite) -> tuple[dict[str, _Judged], set[str]]:
    """By commit and by card, and the cards that several origins name: theirs may be different cards."""
    query = select(Evaluation.id, Evaluation.verdict, Evaluation.origin_key, Evaluation.subject)
    # A reproduction repeats an old version's word on the subject, so it is not the suite's latest.
    query = query.where(IS_OF_WHOLE_SUITE)
    verdicts: dict[str, _Judged] = {}
    origins: dict[str, str] = {}
    ambiguous = set()
    for page in stream_rows(query.filter_by(suite_id=suite.id, status="completed"), Evaluation.id):
        for evaluation_id, verdict, origin_key, subject in page:
            for name in ("commit_sha", "resource_id"):
                if (subject or {}).get(name) is not None:
                    verdicts[key := _key(subject[name])] = _Judged(evaluation_id, verdict)
                    if name == "resource_id" and origins.setdefault(key, origin_key) != origin_key:
                        ambiguous.add(key)
    return verdicts, ambiguous


def _latest_results(actor: Actor, scorer: LegacyScorer) -> dict[str, _Result]:
    columns = (getattr(LegacyResult, name) for name in ("id", "subject", "score", "status", "reason", "scored_us"))
    latest: dict[str, _Result] = {}
    for page in stream_rows(select(*columns).where(*results_of(actor, scorer.name)), LegacyResult.id):
        for result in map(_Result._make, page):
            key = _key(result.subject)
            if key not in latest or result.recency > latest[key].recency:
                latest[key] = result
            elif result.recency == latest[key].recency and result.legacy != latest[key].legacy:
                # Neither is the later one, and the order of a file's rows must not decide.
                latest[key] = result._replace(legacy="undecided")
    return latest
