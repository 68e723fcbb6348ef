"""Failure clusters: a report's tab, the pages of a suite and an online rule, and one cluster with its cases."""

from flask import render_template, request
from flask.typing import ResponseReturnValue

from evalbook.evaluations.read import get_evaluation
from evalbook.proposals.clusters import Clustering, find_clusters, find_clusters_or_ask, page_failures
from evalbook.proposals.draft import proposals_by_cluster
from evalbook.reports.read import report_of
from evalbook.web import reports
from evalbook.web.forms import page_after
from evalbook.web.shell import current_actor, is_htmx, project_blueprint, reload_page, see_other

blueprint = project_blueprint("clusters")
_SCOPE = "/clusters/<any(report, suite, rule):scope>/<id:scope_id>"


@blueprint.get(_SCOPE)
def index(scope: str, scope_id: int) -> ResponseReturnValue:
    if scope == "report":
        return see_other("reports.clusters", evaluation_id=scope_id)
    if (clustering := find_clusters_or_ask(current_actor(), scope, scope_id)) is None:
        return render_template("clusters/waiting.html")
    if is_htmx():
        return reload_page()
    # An old failure, or one outside the sample, is in no cluster. The list is then the nearest thing.
    if cluster := clustering.holding(request.args.get("check"), request.args.get("example")):
        return see_other(".show", scope=scope, scope_id=scope_id, key=cluster.key)
    return _render_list("clusters/index.html", clustering)


# A tab belongs to the reports' blueprint, because their frame links to its other pages by short names.
@reports.blueprint.get("/reports/<id:evaluation_id>/clusters")
def clusters(evaluation_id: int) -> ResponseReturnValue:
    report = report_of(get_evaluation(current_actor(), evaluation_id))
    frame = {"tab": "clusters", "report": report, "evaluation": report.evaluation}
    if (clustering := find_clusters_or_ask(current_actor(), "report", evaluation_id)) is None:
        return render_template("clusters/report.html", clustering=None, **frame)
    return reload_page() if is_htmx() else _render_list("clusters/report.html", clustering, **frame)


def _render_list(template: str, clustering: Clustering, **values: object) -> str:
    proposals = proposals_by_cluster(current_actor(), clustering)
    return render_template(template, clustering=clustering, proposals=proposals, **values)


@blueprint.get(f"{_SCOPE}/<key>")
def show(scope: str, scope_id: int, key: str) -> ResponseReturnValue:
    clustering = find_clusters(current_actor(), scope, scope_id)
    cluster = clustering.get(key)
    return render_template(
        "clusters/show.html",
        clustering=clustering,
        cluster=cluster,
        page=page_failures(cluster, after=page_after()),
        proposal=proposals_by_cluster(current_actor(), clustering).get(key),
    )
