from marshmallow import Schema, fields

from evalbook.accounts.access import Actor
from evalbook.api.routing import PageQuery, route
from evalbook.platform.paging import Page
from evalbook.proposals.clusters import Clustering, find_clusters, page_failures
from evalbook.proposals.failures import Failure
from evalbook.proposals.schemas import ClusterChoice, ClusterScope
from evalbook.rules.values import JsonObject


class FailureAnswer(Schema):
    example_id = fields.String(attribute="key", metadata={"description": "Or the trace's id."})
    evaluation_id = fields.Integer(allow_none=True)
    case_id = fields.Integer(allow_none=True)
    reason = fields.String(metadata={"description": "Its beginning."})
    input = fields.String(metadata={"description": "Its beginning, as text."})


class TrendAnswer(Schema):
    direction = fields.String(metadata={"description": "new, rising, steady, falling, gone or unknown."})
    sentence = fields.String()
    points = fields.List(fields.List(fields.Raw()), metadata={"description": "[period, failures], oldest first."})


class ClusterAnswer(Schema):
    key = fields.String()
    label = fields.String()
    check = fields.String()
    status = fields.String()
    size = fields.Integer()
    topics = fields.List(fields.String())
    trend = fields.Nested(TrendAnswer)
    typical = fields.List(fields.Nested(FailureAnswer))


class ClusteringAnswer(Schema):
    failures = fields.Integer()
    share_read = fields.Float(metadata={"description": "Below 1, sizes are estimated from a sample."})
    clusters = fields.List(fields.Nested(ClusterAnswer))


class ClusterCasesQuery(PageQuery, ClusterChoice):
    pass


@route("GET", "/clusters", query=ClusterScope, answer=ClusteringAnswer)
def get_clusters(actor: Actor, query: JsonObject) -> Clustering:
    """Group the failures of a report, of a suite over time or of an online rule, largest first."""
    return find_clusters(actor, **query)


@route("GET", "/clusters/cases", query=ClusterCasesQuery, answer=FailureAnswer)
def list_cluster_cases(actor: Actor, query: JsonObject) -> Page[Failure]:
    """List a cluster's failures, the most typical first."""
    cluster = find_clusters(actor, query["scope"], query["scope_id"]).get(query["key"])
    return page_failures(cluster, after=query["after"], limit=query["limit"])
