"""Choosing an evaluation's baseline. A weak baseline is an easy pass, so a gate's is not anyone's choice."""

from dataclasses import replace
from datetime import timedelta

from evalbook.accounts.access import Actor
from evalbook.evaluations.admission import Admission
from evalbook.evaluations.baseline_models import BundledBaseline
from evalbook.evaluations.models import Evaluation
from evalbook.evaluations.read import get_evaluation, select_evaluations
from evalbook.evaluations.schemas import LABEL_PREFIX
from evalbook.platform.database import db
from evalbook.rules.refusal import Refusal, invalid_field, not_found
from evalbook.rules.times import now

BUNDLE_PREFIX = "bundle:"


def with_baseline(actor: Actor, admission: Admission, reference: int | str | None) -> Admission:
    """The admission with the baseline that a loaded BaselineReference names.

    Doors call it with no reference too: it notes whose label this is, for gates that later ask for it.
    """
    settings = admission.settings | ({"labelled_by": actor.role} if admission.label else {})
    if reference is None:
        return replace(admission, settings=settings)
    settings["baseline_choice"] = {"asked": reference, "role": actor.role}
    if isinstance(reference, str) and reference.startswith(BUNDLE_PREFIX):
        bundled = _find_bundled(actor, admission, int(reference.removeprefix(BUNDLE_PREFIX)))
        return replace(admission, settings=settings | {"bundled_baseline_id": bundled.id})
    baseline = find_baseline(actor, admission.version.suite_id, reference)
    if baseline and admission.mode == "release_gate":
        _require_fit_for_gate(actor, baseline, by_label=isinstance(reference, str))
    return replace(admission, baseline=baseline, settings=settings)


def _find_bundled(actor: Actor, admission: Admission, baseline_id: int) -> BundledBaseline:
    if admission.mode == "release_gate":
        problem = "Anyone can make a bundle, so one is never a gate's baseline. Give an evaluation's id or a label."
        raise Refusal("BASELINE_NOT_TRUSTED", problem, status=403, fields={"baseline": [problem]})
    bundled = actor.get(BundledBaseline, baseline_id)
    if not bundled.is_whole:
        raise not_found("baseline")
    if bundled.suite_name != admission.version.suite.name:
        problem = f"This bundle is of another suite, “{bundled.suite_name}”."
        raise invalid_field("baseline", problem, "BASELINE_NOT_COMPARABLE")
    return bundled


def find_baseline(actor: Actor, suite_id: int, reference: int | str) -> Evaluation | None:
    """None for a label that nothing has yet, as on a branch's first run."""
    if isinstance(reference, str):
        labelled = {"suite_id": suite_id, "status": "completed", "label": reference.removeprefix(LABEL_PREFIX)}
        return db.session.scalar(
            select_evaluations(actor).filter_by(**labelled).order_by(Evaluation.id.desc()).limit(1)
        )
    baseline = get_evaluation(actor, reference)
    if baseline.suite_id != suite_id:
        raise invalid_field("baseline", f"Evaluation {baseline.id} is of another suite.", "BASELINE_NOT_COMPARABLE")
    return baseline


def _require_fit_for_gate(actor: Actor, baseline: Evaluation, *, by_label: bool) -> None:
    if baseline.status != "completed":
        problem = f"A gate's baseline must be completed, and evaluation {baseline.id} is {baseline.status}."
        raise invalid_field("baseline", problem, "BASELINE_NOT_COMPARABLE")
    # Any member can put a label on a poor run, so an admin who asks by label has not chosen that run.
    chosen_by_admin = actor.may("admin") and (not by_label or baseline.settings.get("labelled_by") == "admin")
    if not (chosen_by_admin or _is_current_passed_gate(actor, baseline)):
        problem = (
            f"Evaluation {baseline.id} is not a current gate that passed, so only an admin can make it a gate's "
            "baseline: by its id, or by a label that an admin gave it."
        )
        raise Refusal("BASELINE_NOT_TRUSTED", problem, status=403, fields={"baseline": [problem]})


def _is_current_passed_gate(actor: Actor, evaluation: Evaluation) -> bool:
    if (evaluation.mode, evaluation.verdict) != ("release_gate", "pass") or evaluation.finished_at is None:
        return False
    same_gate = {name: getattr(evaluation, name) for name in ("mode", "origin_key", "suite_id", "subject_digest")}
    later = select_evaluations(actor).filter_by(**same_gate).where(Evaluation.id > evaluation.id)
    lifetime = timedelta(days=evaluation.suite_version.definition["gate_expiry_days"])
    superseded = db.session.scalar(later.where(Evaluation.verdict.is_not(None)).limit(1))
    return not superseded and now() < evaluation.finished_at + lifetime
