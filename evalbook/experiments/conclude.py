"""Ending an experiment, once every variant has its report."""

from sqlalchemy import select

from evalbook.evaluations.models import UNFINISHED, Evaluation
from evalbook.experiments.compare import compare_with_baseline
from evalbook.experiments.figures import figures_of
from evalbook.experiments.models import Experiment, Variant
from evalbook.platform.database import db, lock, transaction
from evalbook.rules.times import now


def ready_to_conclude() -> list[int]:
    running = select(Variant).join(Evaluation).where(Variant.experiment_id == Experiment.id)
    running = running.where(Evaluation.status.in_(UNFINISHED))
    return list(db.session.scalars(select(Experiment.id).where(Experiment.ending.is_(None), ~running.exists())))


def conclude_if_complete(experiment: Experiment) -> None:
    variants = experiment.variants
    if experiment.ending or not all(variant.evaluation.is_finished for variant in variants):
        return
    # Results never change, so this long read needs no lock.
    rivals = {variant.name: variant.evaluation for variant in variants[1:]}
    comparisons = compare_with_baseline(experiment.baseline, rivals)
    figures = [figures_of(variant.evaluation) for variant in variants]
    endings = {variant.evaluation.status for variant in variants}
    with transaction():
        lock(experiment)
        if experiment.ending:
            return
        experiment.ending = next(ending for ending in ("failed", "cancelled", "completed") if ending in endings)
        experiment.comparisons, experiment.finished_at = comparisons, now()
        for variant, own in zip(variants, figures, strict=True):
            variant.figures = own
