from collections.abc import Callable

from evalbook.experiments.compare import count_comparison
from evalbook.proposals.of_evaluations import count_clusters
from evalbook.reports.breakdown import count_groups
from evalbook.reports.counts import work_out
from evalbook.rules.values import Json

COUNTERS: dict[str, Callable[..., Json]] = {
    "breakdown": count_groups,
    "clusters": count_clusters,
    "comparison": count_comparison,
}


def count(count_id: int) -> None:
    work_out(count_id, COUNTERS)
