"""What takes a pass over a whole report is worked out once and kept, because results never change.

A question is a list: the name of a function in jobs/reports.py's COUNTERS, and its arguments after the evaluation.
"""

from collections.abc import Callable, Mapping
from datetime import timedelta

from sqlalchemy import or_, select, update

from evalbook.evaluations.models import Evaluation
from evalbook.platform.bulk import insert_if_absent
from evalbook.platform.database import changed_rows, db, transaction
from evalbook.platform.queue import enqueue
from evalbook.reports.models import ReportCount
from evalbook.rules.times import now
from evalbook.rules.values import Json, decode, encode

# A claim only saves work. If it ends too soon, a second job finds the same answer.
_CLAIM_SECONDS, _RESULTS_A_SECOND = 10, 10_000


def kept_answer(evaluation: Evaluation, question: list[Json]) -> Json:
    return db.session.scalar(select(ReportCount.answer).filter_by(**_key(evaluation, question)))


def keep_answer(evaluation: Evaluation, question: list[Json], answer: Json) -> None:
    key = _key(evaluation, question)
    with transaction():
        if not insert_if_absent(ReportCount, **key, answer=answer):
            changed_rows(update(ReportCount).filter_by(**key).values(answer=answer))


def answer_or_ask(evaluation: Evaluation, question: list[Json]) -> Json:
    """None while a job works it out. The page that waits asks again, which replaces a job that was lost."""
    key = _key(evaluation, question)
    query = select(ReportCount).filter_by(**key)
    if (count := db.session.scalar(query)) is None:
        with transaction():
            insert_if_absent(ReportCount, **key)
        count = db.session.scalars(query).one()
    if count.answer is None and (count.claimed_until is None or count.claimed_until < now()):
        enqueue("reports.count", count.id)
    return count.answer


def work_out(count_id: int, counters: Mapping[str, Callable[..., Json]]) -> None:
    count = db.session.get(ReportCount, count_id)
    if count is None or count.answer is not None:
        return
    evaluation, question = count.evaluation, decode(count.question)
    results = evaluation.total * len(evaluation.suite_version.checks)
    until = now() + timedelta(seconds=_CLAIM_SECONDS + results / _RESULTS_A_SECOND)
    unclaimed = or_(ReportCount.claimed_until.is_(None), ReportCount.claimed_until < now())
    with transaction():
        claimed = changed_rows(update(ReportCount).filter_by(id=count_id).where(unclaimed).values(claimed_until=until))
    if claimed:
        keep_answer(evaluation, question, counters[question[0]](evaluation, *question[1:]))


def _key(evaluation: Evaluation, question: list[Json]) -> dict[str, int | str]:
    return {"evaluation_id": evaluation.id, "question": encode(question)}
