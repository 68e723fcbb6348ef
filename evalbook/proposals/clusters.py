"""The clusters of a report, of a suite over time or of an online rule.

Those of traces are never stored, so an erased trace leaves nothing behind in them.
"""

from dataclasses import dataclass

from sqlalchemy import Select, select

from evalbook.accounts.access import Actor
from evalbook.evaluations.models import Evaluation
from evalbook.evaluations.read import get_evaluation
from evalbook.platform.database import db
from evalbook.platform.paging import Page
from evalbook.proposals.failures import Cluster, Failure
from evalbook.proposals.grouping import cluster_failures
from evalbook.proposals.of_evaluations import clusters_of
from evalbook.proposals.sampling import last_days, read_texts, rule_failures, scored_by_day
from evalbook.proposals.trends import trend_over
from evalbook.reports.history import IS_OF_WHOLE_SUITE
from evalbook.reports.read import report_of
from evalbook.review.models import OnlineRule
from evalbook.rules.refusal import Refusal
from evalbook.suites.models import Suite

SCOPES = ("report", "suite", "rule")
_SUITE_EVALUATIONS, _EARLIER_EVALUATIONS = 20, 7


@dataclass(frozen=True)
class Clustering:
    scope: str
    scope_id: int
    name: str
    suite_id: int | None
    clusters: list[Cluster]
    # Below 1, sizes are estimates.
    share_read: float = 1

    @property
    def failures(self) -> int:
        return sum(cluster.size for cluster in self.clusters)

    def holding(self, check: str | None, example: str | None) -> Cluster | None:
        of_check = (cluster for cluster in self.clusters if cluster.check == check)
        return next((cluster for cluster in of_check if any(one.key == example for one in cluster.failures)), None)

    def get(self, key: str) -> Cluster:
        for cluster in self.clusters:
            if cluster.key == key:
                return cluster
        message = "There is no such cluster. Clusters change as failures come and go, so look at the list again."
        raise Refusal("NOT_FOUND", message, status=404)


def find_clusters(actor: Actor, scope: str, scope_id: int) -> Clustering:
    """However long that takes."""
    clustering = find_clusters_or_ask(actor, scope, scope_id, wait=True)
    assert clustering
    return clustering


def find_clusters_or_ask(actor: Actor, scope: str, scope_id: int, *, wait: bool = False) -> Clustering | None:
    """None while a job works them out."""
    if scope == "rule":
        return _of_rule(actor, scope_id)
    return (_of_report if scope == "report" else _of_suite)(actor, scope_id, wait=wait)


def page_failures(cluster: Cluster, *, after: int | None, limit: int = 50) -> Page[Failure]:
    end = (after or 0) + limit
    read_texts(shown := cluster.failures[after:end])
    return Page(shown, end if end < len(cluster.failures) else None)


def select_history(suite_id: int) -> Select[Evaluation]:
    """A suite's completed evaluations, newest first."""
    query = select(Evaluation).filter_by(suite_id=suite_id, status="completed").order_by(Evaluation.id.desc())
    return query.where(IS_OF_WHOLE_SUITE)


def _of_report(actor: Actor, evaluation_id: int, *, wait: bool) -> Clustering | None:
    evaluation = report_of(get_evaluation(actor, evaluation_id)).evaluation
    earlier = select_history(evaluation.suite_id).where(Evaluation.id < evaluation.id).limit(_EARLIER_EVALUATIONS)
    found = clusters_of([evaluation], db.session.scalars(earlier).all()[::-1], wait=wait)
    name = f"{evaluation.suite_version.suite.name} #{evaluation.id}"
    return Clustering("report", evaluation.id, name, evaluation.suite_id, *found) if found else None


def _of_suite(actor: Actor, suite_id: int, *, wait: bool) -> Clustering | None:
    suite = actor.get(Suite, suite_id)
    evaluations = db.session.scalars(select_history(suite.id).limit(_SUITE_EVALUATIONS)).all()[::-1]
    found = clusters_of(evaluations, None, wait=wait)
    return Clustering("suite", suite.id, suite.name, suite.id, *found) if found else None


def _of_rule(actor: Actor, rule_id: int) -> Clustering:
    rule = actor.get(OnlineRule, rule_id)
    days = last_days(rule)
    failures, share = rule_failures(rule, days)
    clusters, periods = cluster_failures(failures, share), scored_by_day(rule, days)
    for cluster in clusters:
        cluster.trend = trend_over(cluster, periods[cluster.check], share)
    return Clustering("rule", rule.id, rule.name, rule.suite_version.suite_id, clusters, share)
