"""Starting and cancelling an experiment."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from sqlalchemy import delete
from sqlalchemy.exc import IntegrityError

from evalbook.accounts.access import Actor
from evalbook.accounts.idempotency import key_reused
from evalbook.evaluations.admit import admitting
from evalbook.evaluations.dispatch import end_early
from evalbook.experiments.models import Experiment, Variant
from evalbook.experiments.plan import name_of, plan_experiment
from evalbook.platform.database import add, changed_rows, db, transaction
from evalbook.platform.secrets import hash_token
from evalbook.rules.values import JsonObject
from evalbook.targets.budgets import create_budget
from evalbook.targets.models import Budget


def start_experiment(
    actor: Actor, request: JsonObject, *, idempotency_key: str | None = None, request_digest: str | None = None
) -> Experiment:
    """`request` is a loaded ExperimentSchema. The same key and digest give the same experiment."""
    actor.require("admin", "start an experiment")
    key = idempotency_key and hash_token(idempotency_key)
    if earlier := _started_before(actor, key, request_digest):
        return earlier
    try:
        with starting(actor, request) as experiment:
            experiment.idempotency_key, experiment.request_digest = key, request_digest
    except IntegrityError:
        # Of several requests with one key, the database lets one publish.
        if earlier := _started_before(actor, key, request_digest):
            return earlier
        raise
    return experiment


@contextmanager
def starting(actor: Actor, request: JsonObject) -> Iterator[Experiment]:
    """Admit every variant or none. The block runs inside the one transaction that makes them visible."""
    admissions = plan_experiment(actor, request)
    budget_id = None if request["budget_usd"] is None else create_budget(actor, request["budget_usd"]).id
    if budget_id:
        admissions = [replace(one, settings=one.settings | {"budget_id": budget_id}) for one in admissions]
    try:
        with admitting(actor, admissions) as evaluations:
            for evaluation in evaluations[1:]:
                evaluation.baseline_id = evaluations[0].id
            variants = [
                Variant(name=variant["name"], evaluation=evaluation)
                for variant, evaluation in zip(request["variants"], evaluations, strict=True)
            ]
            own = {"project_id": actor.project_id, "created_by": actor.name}
            yield add(Experiment(name=name_of(request), budget_id=budget_id, variants=variants, **own))
    except Exception:
        if budget_id:
            with transaction():
                changed_rows(delete(Budget).filter_by(id=budget_id))
        raise


def _started_before(actor: Actor, key: str | None, request_digest: str | None) -> Experiment | None:
    earlier = db.session.scalar(actor.select(Experiment).filter_by(idempotency_key=key)) if key else None
    if earlier and earlier.request_digest != request_digest:
        raise key_reused()
    return earlier


def cancel_experiment(actor: Actor, experiment: Experiment) -> None:
    """Variants that have ended stay as they are. The others still get reports, and are compared on what they have."""
    actor.require("admin", "cancel an experiment")
    with transaction():
        for variant in experiment.variants:
            end_early(variant.evaluation, "cancelled", "the experiment was cancelled.")
