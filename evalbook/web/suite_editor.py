"""Answering the suite form. Every button posts the whole form, and only Save stores anything."""

from contextlib import suppress

from flask import flash, render_template, request
from flask.typing import ResponseReturnValue

from evalbook.datasets.models import Dataset, DatasetVersion
from evalbook.datasets.read import get_dataset_version
from evalbook.evaluations.trial import try_check
from evalbook.platform.database import db
from evalbook.rules.limits import MAX_CHECKS
from evalbook.rules.refusal import Refusal
from evalbook.rules.validation import load
from evalbook.scorers.base import SCORERS
from evalbook.scorers.check_schema import CheckSchema
from evalbook.scorers.checks import Check
from evalbook.suites.fitting import fitting_checks
from evalbook.suites.models import Suite, SuiteVersion
from evalbook.suites.publish import create_suite, publish_version
from evalbook.suites.schemas import SuiteSchema, VersionReference
from evalbook.web.shell import current_actor, is_htmx, see_other
from evalbook.web.suite_form import CheckForm, SuiteForm, describe_scorer

# `evalbook.evaluate` and imports write these. A check that has one keeps it.
_NOT_OFFERED = ("function", "unsupported")


def dataset_choices() -> list[tuple[int, str]]:
    datasets = db.session.scalars(current_actor().select(Dataset).order_by(Dataset.name))
    return [(dataset.id, dataset.name) for dataset in datasets]


def show_saved(version: SuiteVersion) -> ResponseReturnValue:
    flash(f"Saved as version {version.number}.")
    return see_other("suites.show", suite_id=version.suite_id, version=version.number)


def answer_form(form: SuiteForm, base: SuiteVersion | None) -> ResponseReturnValue:
    """`base` is the version being edited. A button's `action` is a verb, and the name of what it acts on."""
    actor, suite, refusal = current_actor(), base.suite if base else None, None
    actor.require("member", "save a suite")
    verb, _, target = request.form.get("action", "").partition(" ")
    check = {f"checks.{index}": check for index, check in enumerate(form.checks)}.get(target)
    dataset, datasets = _chosen_dataset(form), dataset_choices()
    if not base and request.method != "POST":
        form.propose(fitting_checks(dataset) if dataset else [])
    if not base and verb != "save":
        form.name_after_dataset({str(dataset_id): name for dataset_id, name in datasets})
    if verb == "save":
        try:
            return show_saved(_save(form, suite))
        except Refusal as error:
            form.mark_refusal(refusal := error)
    elif verb == "add" and len(form.checks) < MAX_CHECKS:
        form.add_check()
    elif verb == "remove" and check:
        form.check_list.rows.remove(check)
    elif verb == "try" and check:
        _try(check, dataset, suite)
    page = render_template(
        "suites/_form.html" if is_htmx() else "suites/edit.html",
        form=form,
        base=base,
        refusal=refusal,
        verb=verb,
        touched=target or request.headers.get("HX-Trigger-Name", ""),
        dataset=dataset,
        datasets=datasets,
        scorers=[name for name in SCORERS if name not in _NOT_OFFERED],
        describe_scorer=describe_scorer,
    )
    return page, refusal.status if refusal else 200


def _chosen_dataset(form: SuiteForm) -> DatasetVersion | None:
    # Saving refuses a dataset that does not exist. Until then the form shows none.
    with suppress(Refusal):
        if form.dataset:
            reference = load(VersionReference(), form.dataset)
            return get_dataset_version(current_actor(), reference["id"], reference["version"])
    return None


def _save(form: SuiteForm, suite: Suite | None) -> SuiteVersion:
    # Without JavaScript, a scorer can be chosen and saved before its settings were ever shown.
    if any(check.scorer_changed for check in form.checks):
        raise Refusal("SCORER_CHANGED", "Look over the settings of the scorer that you chose, then save again.")
    actor, definition = current_actor(), form.loaded(SuiteSchema())
    if suite:
        return publish_version(actor, suite, definition, activate=form.activate)
    return create_suite(actor, definition)


def _try(check: CheckForm, dataset: DatasetVersion | None, suite: Suite | None) -> None:
    try:
        definition = check.loaded(CheckSchema())
    except Refusal as refusal:
        check.mark_refusal(refusal)
    else:
        check.trial = try_check(Check(definition), dataset, suite, check.typed_output.text)
