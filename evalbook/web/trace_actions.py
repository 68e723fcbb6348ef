"""What can be done with selected traces: replaying them, and keeping them as examples that a suite guards."""

from typing import NamedTuple

from flask import flash, render_template, request
from flask.typing import ResponseReturnValue

from evalbook.datasets.models import DatasetVersion
from evalbook.datasets.read import get_dataset_version
from evalbook.evaluations.admission import Admission
from evalbook.evaluations.admit import admit_evaluation
from evalbook.evaluations.trace_examples import add_traces_to_dataset
from evalbook.platform.database import db
from evalbook.review.results import results_of_trace
from evalbook.rules.refusal import Refusal, invalid_field
from evalbook.rules.validation import Name, StrictSchema, Whole
from evalbook.rules.values import Json, as_text, parse
from evalbook.suites.models import Suite, SuiteVersion
from evalbook.suites.publish import may_change
from evalbook.suites.read import get_suite_version, select_active_versions
from evalbook.suites.repin import repin_suite, suites_on_dataset, would_check_more
from evalbook.traces.release import traces_as_examples
from evalbook.traces.sensitive import MARK
from evalbook.traces.spans import is_id
from evalbook.web.forms import load_form
from evalbook.web.shell import current_actor, see_other
from evalbook.web.suite_editor import dataset_choices
from evalbook.web.trace_selection import selected_traces


class _Replay(StrictSchema):
    suite_id = Whole(required=True, error_messages={"required": "Choose a suite."})
    label = Name(load_default=None)


class _Destination(StrictSchema):
    dataset_id = Whole(load_default=None)
    name = Name(load_default=None)


class Candidate(NamedTuple):
    trace_id: str
    input: Json = None
    output: Json = None
    # Why it cannot become an example.
    problem: str | None = None

    @property
    def is_redacted(self) -> bool:
        return MARK in as_text(self.input)


def replay() -> ResponseReturnValue:
    actor, refusal = current_actor(), None
    actor.require("member", "run a suite")
    selection = selected_traces()
    if "confirmed" in request.form:
        try:
            form = load_form(_Replay)
            version = get_suite_version(actor, form["suite_id"])
            admission = Admission(
                version=version,
                mode=_replay_mode(version) or "offline",
                execution_mode="trace_replay",
                trace_ids=selection.trace_ids,
                label=form["label"],
            )
            return see_other("evaluations.show", evaluation_id=admit_evaluation(actor, admission).id)
        except Refusal as refused:
            refusal = refused
    # Suites without a dataset come first: their checks need no expected value.
    query = select_active_versions(actor).order_by(SuiteVersion.dataset_version_id.is_not(None), Suite.name)
    versions = [version for version in db.session.scalars(query) if _replay_mode(version)]
    page = render_template("traces/replay.html", selection=selection, versions=versions, refusal=refusal)
    return page, refusal.status if refusal else 200


def _replay_mode(version: SuiteVersion) -> str | None:
    """Never a release gate, whose report would replace a real one."""
    return next((mode for mode in ("offline", "simulation", "online") if mode in version.modes), None)


def add_to_dataset() -> ResponseReturnValue:
    current_actor().require("member", "save a dataset")
    selection, refusal = selected_traces(), None
    if "confirmed" in request.form:
        try:
            version = _add(selection.trace_ids)
            trace_id = selection.trace_ids[0]
            return see_other(".added", dataset_id=version.dataset_id, number=version.number, trace_id=trace_id)
        except Refusal as refused:
            refusal = refused
    page = render_template(
        "traces/add.html",
        selection=selection,
        candidates=[_candidate(trace_id) for trace_id in selection.trace_ids],
        datasets=dataset_choices(),
        refusal=refusal,
    )
    return page, refusal.status if refusal else 200


def _candidate(trace_id: str) -> Candidate:
    try:
        (example,) = traces_as_examples(current_actor(), [trace_id], output_as_expected=True)
    except Refusal as refusal:
        return Candidate(trace_id, problem=refusal.message)
    return Candidate(trace_id, example["input"], example["expected"])


def _add(trace_ids: list[str]) -> DatasetVersion:
    form, kept = load_form(_Destination), request.form.getlist("keep")
    expected = {trace_id: _expected(row) for row, trace_id in enumerate(trace_ids) if str(row) in kept}
    # The name's box is hidden, but still sent, once a dataset is chosen.
    name = None if form["dataset_id"] else form["name"]
    return add_traces_to_dataset(current_actor(), expected, dataset_id=form["dataset_id"], name=name)


def _expected(row: int) -> Json:
    # Browsers send every line break as CRLF.
    text = request.form.get(f"expected.{row}", "").replace("\r\n", "\n")
    if not text.strip():
        return None
    try:
        return parse(text) if f"is_json.{row}" in request.form else text
    except ValueError as error:
        raise invalid_field(f"expected.{row}", f"This is not JSON: {error}.") from None


def added(dataset_id: int, number: int) -> ResponseReturnValue:
    actor = current_actor()
    dataset = get_dataset_version(actor, dataset_id, number)
    suites = [(version, may_change(actor, version)) for version in suites_on_dataset(actor, dataset_id)]
    trace_id = request.args.get("trace_id", "")
    results = results_of_trace(actor, trace_id) if is_id(trace_id) else []
    failure = next(((rule, result) for rule, result in results if result.status == "fail"), None)
    return render_template(
        "traces/added.html", dataset=dataset, suites=suites, failure=failure, would_check_more=would_check_more
    )


def use_in_suite(dataset_id: int, number: int, suite_id: int) -> ResponseReturnValue:
    actor = current_actor()
    version = repin_suite(actor, suite_id, get_dataset_version(actor, dataset_id, number))
    flash(f"{version.suite.name} is now at version {version.number}.")
    return see_other(".added", dataset_id=dataset_id, number=number, trace_id=request.args.get("trace_id"))
