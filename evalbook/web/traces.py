"""The traces pages: the list, one trace, and bringing traces in."""

from typing import BinaryIO, cast

from flask import render_template, request
from flask.typing import ResponseReturnValue

from evalbook.evaluations.trace_prices import project_prices
from evalbook.evaluations.trace_scores import latest_scores
from evalbook.files.table import Source
from evalbook.review.results import listed_statuses, results_of_trace
from evalbook.rules.refusal import Refusal, invalid_field
from evalbook.traces.evaluators import listed_scores, reported_scores
from evalbook.traces.ingest import Receipt
from evalbook.traces.listing import list_traces
from evalbook.traces.policy import policy_of, refused_spans
from evalbook.traces.read import get_span, get_trace
from evalbook.traces.upload import import_traces
from evalbook.web.forms import FileOptions, load_form, page_after
from evalbook.web.shell import Link, current_actor, is_htmx, project_blueprint
from evalbook.web.trace_actions import add_to_dataset, added, replay, use_in_suite
from evalbook.web.trace_selection import TracesQuery, asked_filter

blueprint = project_blueprint("traces")
NAVIGATION = [Link("main", 60, "Traces", "traces.index")]
_SPANS_ON_A_PAGE = 500

blueprint.add_url_rule("/traces/replay", view_func=replay, methods=["GET", "POST"])
blueprint.add_url_rule("/traces/add", view_func=add_to_dataset, methods=["GET", "POST"])
blueprint.add_url_rule("/traces/added/<id:dataset_id>/<id:number>", view_func=added)
blueprint.add_url_rule("/traces/added/<id:dataset_id>/<id:number>/<id:suite_id>", None, use_in_suite, methods=["POST"])


@blueprint.get("/traces")
def index() -> ResponseReturnValue:
    actor = current_actor()
    page = list_traces(actor, asked_filter(), after=page_after())
    traces = [item.trace for item in page.items]
    return render_template(
        "traces/index.html",
        page=page,
        asked={name: request.args[name] for name in TracesQuery().fields if request.args.get(name)},
        scores=latest_scores(actor.project_id, traces),
        online=listed_statuses(traces),
        policy=policy_of(actor.project_id),
        reported=listed_scores(actor.project_id, traces),
        prices=project_prices(actor.project_id),
        refused_spans=refused_spans(actor),
    )


@blueprint.get("/traces/trace")
def show() -> ResponseReturnValue:
    """Ids are in the query because they are any text, and a browser would fold `..` or `//` in a path."""
    actor = current_actor()
    trace = get_trace(actor, request.args.get("trace_id", ""))
    opened = request.args.get("span_id")
    position = next((index for index, span in enumerate(trace.spans) if span.outline.span_id == opened), None)
    first = min((page_after() or 0) if position is None else position, len(trace.spans) - 1)
    first -= first % _SPANS_ON_A_PAGE
    return render_template(
        "traces/show.html",
        trace=trace,
        shown=range(first, min(first + _SPANS_ON_A_PAGE, len(trace.spans))),
        opened=opened,
        prices=project_prices(actor.project_id),
        policy=policy_of(actor.project_id),
        scores=latest_scores(actor.project_id, [trace.trace]).get(trace.trace.trace_id, []),
        online_results=results_of_trace(actor, trace.trace.trace_id),
        reported=list(reported_scores(trace.spans)),
    )


@blueprint.get("/traces/span")
def span() -> ResponseReturnValue:
    actor, trace_id = current_actor(), request.args.get("trace_id", "")
    found = get_span(actor, trace_id, request.args.get("span_id", ""))
    template = "traces/_span.html" if is_htmx() else "traces/span.html"
    return render_template(template, trace_id=trace_id, span=found, prices=project_prices(actor.project_id))


@blueprint.route("/traces/connect", methods=["GET", "POST"])
def connect() -> ResponseReturnValue:
    """Each file is taken or refused by itself."""
    taken: list[tuple[str, Receipt]] = []
    refusals: list[Refusal] = []
    if request.method == "POST":
        encoding = load_form(FileOptions)["encoding"]
        for part in request.files.getlist("file"):
            if part.filename:
                try:
                    source = Source(part.filename, cast(BinaryIO, part.stream), None, encoding)
                    taken.append((part.filename, import_traces(current_actor(), source)))
                except Refusal as refusal:
                    refusals.append(refusal)
        if not (taken or refusals):
            refusals.append(invalid_field("file", "Choose a file of traces."))
    page = render_template("traces/connect.html", taken=taken, refusals=refusals)
    return page, refusals[0].status if refusals else 200
