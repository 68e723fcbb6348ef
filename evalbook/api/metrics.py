from flask import Response

from evalbook.accounts.access import Actor
from evalbook.api.routing import route
from evalbook.operations.health import as_prometheus


@route("GET", "/metrics", answer="text/plain")
def get_metrics(actor: Actor) -> Response:
    """Get Prometheus metrics: the installation's queue and workers, and this project's work."""
    return Response(as_prometheus(actor), content_type="text/plain; version=0.0.4; charset=utf-8")
