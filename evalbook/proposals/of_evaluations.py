"""The clusters of finished evaluations. Those of many failures are worked out once and kept."""

from collections.abc import Sequence
from typing import NamedTuple

from evalbook.evaluations.models import Evaluation
from evalbook.platform.database import db
from evalbook.proposals.failures import Cluster, Failure, Trend
from evalbook.proposals.grouping import cluster_failures
from evalbook.proposals.sampling import evaluation_failures, read_texts
from evalbook.proposals.trends import Period, add_history, trend_over
from evalbook.reports.counts import answer_or_ask, keep_answer, kept_answer
from evalbook.rules.values import Json, JsonObject

FEW_CASES = 1_000


class Found(NamedTuple):
    clusters: list[Cluster]
    share_read: float


def clusters_of(evaluations: Sequence[Evaluation], earlier: Sequence[Evaluation] | None, *, wait: bool) -> Found | None:
    """Oldest first. The trend is against `earlier` or, with None, over the evaluations. None while a job is at it."""
    if sum(one.failed + one.undecided for one in evaluations) <= FEW_CASES:
        return _work_out(evaluations, earlier)
    *others, latest = evaluations
    question: list[Json] = ["clusters", [one.id for one in others], earlier and [one.id for one in earlier]]
    kept = (kept_answer if wait else answer_or_ask)(latest, question)
    if kept:
        return _restored(kept)
    if kept is None and not wait:
        return None
    found = _work_out(evaluations, earlier)
    if kept is None:
        keep_answer(latest, question, _to_keep(found))
    return found


def count_clusters(latest: Evaluation, other_ids: list[int], earlier_ids: list[int] | None) -> Json:
    others, earlier = ([db.session.get_one(Evaluation, one) for one in ids or ()] for ids in (other_ids, earlier_ids))
    return _to_keep(_work_out([*others, latest], None if earlier_ids is None else earlier))


def _work_out(evaluations: Sequence[Evaluation], earlier: Sequence[Evaluation] | None) -> Found:
    failures, share = evaluation_failures(evaluations)
    clusters = cluster_failures(failures, share)
    if earlier is None:
        periods = [Period(f"#{one.id}", one.total) for one in evaluations]
        for cluster in clusters:
            cluster.trend = trend_over(cluster, periods, share)
    else:
        add_history(clusters, evaluations[-1], earlier)
    return Found(clusters, share)


def _to_keep(found: Found) -> JsonObject:
    """Empty where a label could quote a trace, which must be gone once that is erased."""
    if any(one.from_trace for cluster in found.clusters for one in cluster.failures):
        return {}
    clusters = [
        {name: getattr(cluster, name) for name in ("label", "symptom", "topics", "size", "check", "status")}
        | {
            "trend": vars(cluster.trend),
            "cases": [[one.key, one.evaluation_id, one.case_id] for one in cluster.failures],
        }
        for cluster in found.clusters
    ]
    return {"clusters": clusters, "share_read": found.share_read}


def _restored(kept: JsonObject) -> Found:
    """Only the typical failures have their texts."""
    clusters = []
    for one in kept["clusters"]:
        failures = [
            Failure(one["check"], one["status"], key, evaluation_id=evaluation_id, case_id=case_id)
            for key, evaluation_id, case_id in one["cases"]
        ]
        clusters.append(
            Cluster(one["label"], failures, one["symptom"], one["topics"], one["size"], Trend(**one["trend"]))
        )
    read_texts([failure for cluster in clusters for failure in cluster.typical])
    return Found(clusters, kept["share_read"])
