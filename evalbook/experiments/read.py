"""Finding experiments."""

from sqlalchemy import select

from evalbook.accounts.access import Actor
from evalbook.experiments.models import Experiment, Variant
from evalbook.platform.database import db
from evalbook.platform.paging import Page, page_of


def page_experiments(actor: Actor, *, after: int | None, limit: int = 50) -> Page[Experiment]:
    return page_of(actor.select(Experiment), Experiment.id, after=after, limit=limit, newest_first=True)


def experiment_id_of(evaluation_id: int) -> int | None:
    return db.session.scalar(select(Variant.experiment_id).filter_by(evaluation_id=evaluation_id))
