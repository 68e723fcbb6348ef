"""Whether a cluster is growing."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import select

from evalbook.evaluations.models import Case, CaseResult, Evaluation
from evalbook.platform.bulk import fetch_rows
from evalbook.proposals.failures import Cluster, Trend
from evalbook.reports.read import report_of

_FOLLOWED_EXAMPLES = 5_000


class Period(NamedTuple):
    """An evaluation or a day, with the number of cases or traces that were scored in it."""

    name: str
    scored: int


def trend_over(cluster: Cluster, periods: Sequence[Period], share_read: float) -> Trend:
    """The latest period against those before it, as rates. A difference within chance is steady."""
    counts = Counter(failure.period for failure in cluster.failures)
    points = [(period.name, round(counts[place] / share_read)) for place, period in enumerate(periods)]
    *earlier, last = [place for place, period in enumerate(periods) if period.scored] or [0]
    if not earlier:
        return Trend(points=points)
    latest, before = counts[last], sum(counts[place] for place in earlier)
    scored_before = sum(periods[place].scored for place in earlier)
    share = periods[last].scored / (periods[last].scored + scored_before)
    excess = latest - (latest + before) * share
    if not (latest and before):
        direction = "new" if latest else "gone"
    elif excess**2 <= 4 * (latest + before) * share * (1 - share):
        direction = "steady"
    else:
        direction = "rising" if excess > 0 else "falling"
    sentence = (
        f"{points[last][1]:,} of {periods[last].scored:,} ({periods[last].name}), "
        f"against {round(before / share_read):,} of {scored_before:,} before."
    )
    return Trend(direction, sentence, points)


def results_of(evaluation_id: int, keys: Sequence[str], checks: Sequence[str]) -> dict[tuple[str, str], str]:
    """By example and check: pass only if every repeat passed, else fail if any failed, else undecided."""
    query = select(Case.key, CaseResult.check_id, CaseResult.status).join_from(Case, CaseResult)
    query = query.where(Case.evaluation_id == evaluation_id, Case.kind.in_(("example", "trace", "subject")))
    worst: dict[tuple[str, str], str] = {}
    for key, check, status in fetch_rows(query.where(Case.key.in_(keys), CaseResult.check_id.in_(checks))):
        outcome = status if status in ("pass", "fail") else "undecided"
        worst[key, check] = min(outcome, worst.get((key, check), "pass"), key=("fail", "undecided", "pass").index)
    return worst


def _share_like(cluster: Cluster, evaluation: Evaluation) -> float:
    """Of all results of the cluster's check, those with the cluster's status."""
    checks = report_of(evaluation).body["checks"]
    counts: dict[str, int] = next(check["counts"] for check in checks if check["id"] == cluster.check)
    return counts[cluster.status] / sum(counts.values())


def add_history(clusters: Sequence[Cluster], evaluation: Evaluation, earlier: Sequence[Evaluation]) -> None:
    """For one report: how its clusters' examples did on the same check in the evaluations before it."""
    if not clusters:
        return
    each = max(1, _FOLLOWED_EXAMPLES // len(clusters))
    followed = [sorted(one.key for one in cluster.examples)[:each] for cluster in clusters]
    keys, checks = list({key for own in followed for key in own}), list({cluster.check for cluster in clusters})
    history = {f"#{one.id}": results_of(one.id, keys, checks) for one in earlier}
    for cluster, own in zip(clusters, followed, strict=True):
        tallies = {name: Counter(found.get((key, cluster.check)) for key in own) for name, found in history.items()}
        tallies = {name: tally for name, tally in tallies.items() if tally[None] < len(own)}
        if tallies:
            points = [(name, tally["fail"] + tally["undecided"]) for name, tally in tallies.items()]
            name, last = tallies.popitem()
            direction = "steady" if not last["pass"] else "rising" if points[-1][1] else "new"
            # Where results vary, some fails passed last time even in a run that is better.
            before = next(one for one in earlier if name == f"#{one.id}")
            if direction == "rising" and _share_like(cluster, evaluation) <= _share_like(cluster, before):
                direction = "unknown"
            sentence = f"{last['pass']:,} of {len(own):,} of these examples passed in {name}."
            cluster.trend = Trend(direction, sentence, [*points, (f"#{evaluation.id}", len(own))])
