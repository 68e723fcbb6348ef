"""Finding evaluations, and reading their cases with outputs and results."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Row, Select, and_, or_, select

from evalbook.accounts.access import Actor
from evalbook.datasets.models import Example
from evalbook.datasets.read import EXAMPLE_VALUES
from evalbook.evaluations.models import Case, CaseResult, Evaluation, Output, StagedBatch
from evalbook.platform.bulk import among, fetch_rows, stream_rows
from evalbook.platform.database import db
from evalbook.platform.paging import Page
from evalbook.rules.evidence import CaseEvidence, Result, StoredOutput
from evalbook.rules.refusal import not_found
from evalbook.rules.values import JsonObject, decode
from evalbook.scorers.base import Sample
from evalbook.scorers.checks import Check
from evalbook.scorers.samples import attach_output, example_sample, subject_sample, trace_sample

OUTPUT_VALUES = tuple(getattr(Output, name) for name in StoredOutput._fields)
# How every reader must join outputs to cases. With NOT EXISTS, PostgreSQL expects none and compares each with each.
ACCEPTED_OUTPUT = and_(
    Output.case_id == Case.id, or_(Output.batch_id.is_(None), Output.batch_id.not_in(select(StagedBatch.id)))
)
NO_STORED_OUTPUT = StoredOutput(problem="missing")
_MOST_SEARCHED_CASES = 20_000


def select_evaluations(actor: Actor) -> Select[Evaluation]:
    return actor.select(Evaluation).where(Evaluation.status != "admitting")


def get_evaluation(actor: Actor, evaluation_id: int) -> Evaluation:
    evaluation = db.session.scalar(select_evaluations(actor).filter_by(id=evaluation_id))
    if evaluation is None:
        raise not_found("evaluation")
    return evaluation


@dataclass(slots=True)
class LoadedCase:
    id: int
    kind: str
    key: str
    repeat: int
    state: str
    salt: str | None
    sample: Sample
    output: StoredOutput | None
    results: dict[str, Result]
    # Characters read for it, so that callers can keep their batches small in memory.
    size: int

    def unanswered(self, checks: Sequence[Check]) -> list[Check]:
        return [check for check in checks if check.id not in self.results and check.applies_to(self.sample)]


def load_cases(evaluation: Evaluation, case_ids: Sequence[int]) -> list[LoadedCase]:
    """In the order of `case_ids`."""
    dataset_id = evaluation.suite_version.dataset_version_id
    # The range says nothing new, but without it PostgreSQL may read every output.
    own_output = and_(ACCEPTED_OUTPUT, Output.case_id.between(min(case_ids, default=0), max(case_ids, default=0)))
    rows = fetch_rows(
        select(Case.id, Case.kind, Case.key, Case.repeat, Case.state, Case.salt, Case.position, *OUTPUT_VALUES)
        .outerjoin_from(Case, Output, own_output)
        .where(among(Case.id, case_ids))
    )
    results, subject, cases = load_results(case_ids), evaluation.subject, {}
    examples = _examples_at(dataset_id, {row[6] for row in rows if row[6] is not None})
    for case_id, kind, key, repeat, state, salt, position, *values in rows:
        example, output = examples.get(position, ()), stored_output(values)
        if kind == "example":
            sample = example_sample(*example)
        else:
            sample = trace_sample() if kind == "trace" else subject_sample(subject, has_dataset=bool(dataset_id))
        if output:
            attach_output(sample, output)
        size = sum([len(value) for value in (*example, *values) if type(value) is str])
        cases[case_id] = LoadedCase(case_id, kind, key, repeat, state, salt, sample, output, results[case_id], size)
    return [cases[case_id] for case_id in case_ids]


def _examples_at(dataset_id: int | None, positions: set[int]) -> dict[int, Sequence[Any]]:
    """Not part of the join, which a planner that misjudges the dataset's size makes by reading all of it."""
    query = select(Example.position, *EXAMPLE_VALUES).filter_by(version_id=dataset_id)
    return {row[0]: row[1:] for row in fetch_rows(query.where(among(Example.position, positions)))} if positions else {}


def stored_output(values: Sequence[Any]) -> StoredOutput | None:
    """The OUTPUT_VALUES of an outer join, which are all null where the case has no output."""
    output = StoredOutput._make(values)
    return output if output.assurance else None


def load_results(case_ids: Sequence[int]) -> defaultdict[int, dict[str, Result]]:
    results: defaultdict[int, dict[str, Result]] = defaultdict(dict)
    rows = fetch_rows(select(CaseResult.__table__).where(among(CaseResult.case_id, case_ids)))
    for case_id, check_id, status, score, assurance, reason, facts, detail in rows:
        results[case_id][check_id] = Result(
            status,
            score,
            assurance,
            reason and decode(reason),
            facts and decode(facts),
            detail and decode(detail),
        )
    return results


def stream_cases(evaluation_id: int, *columns: Any) -> Iterator[tuple[Row[*tuple[Any, ...]], dict[str, Result]]]:
    """Every case in order, as its id and `columns` (of Case or Output), with its results."""
    query = select(Case.id, *columns).select_from(Case).where(Case.evaluation_id == evaluation_id)
    if any(column.class_ is Output for column in columns):
        query = query.outerjoin(Output, ACCEPTED_OUTPUT)
    for rows in stream_rows(query, Case.id):
        results = load_results([row[0] for row in rows])
        for row in rows:
            yield row, results[row[0]]


def stream_evidence(evaluation_id: int) -> Iterator[CaseEvidence]:
    columns = (Case.kind, Case.key, Case.repeat, Case.bodies_digest)
    for (_, kind, key, repeat, bodies_digest), results in stream_cases(evaluation_id, *columns):
        yield CaseEvidence(kind, key, repeat, bodies_digest, results)


def describe_case(evaluation: Evaluation, case: LoadedCase) -> JsonObject:
    """A case as the API shows it."""
    sample, results = case.sample, case.results
    return {
        "kind": case.kind,
        "example_id": case.key,
        "repeat": case.repeat,
        "state": case.state,
        "input": sample.input,
        "expected": sample.expected,
        "metadata": sample.metadata,
        "output": sample.output,
        "output_metadata": sample.output_metadata,
        "latency_ms": sample.latency_ms,
        "usage": sample.usage,
        "cost_usd": sample.cost_usd,
        "execution_mode": evaluation.execution_mode,
        "results": [
            {
                "check": check.id,
                "status": result.status,
                "score": result.score,
                "assurance": result.assurance,
                "reason": result.reason,
                "detail": result.detail,
            }
            for check in evaluation.suite_version.checks
            if (result := results.get(check.id))
        ],
    }


def page_cases(
    evaluation: Evaluation,
    *,
    state: str | None = None,
    check: str | None = None,
    status: str | None = None,
    after: int | None = None,
    limit: int = 50,
) -> Page[LoadedCase]:
    """A page that is filtered by result may be short, or empty, and still have a next."""
    query, unsearched = select(Case.id).where(Case.evaluation_id == evaluation.id, Case.id > (after or 0)), None
    if state:
        query = query.where(Case.state == state)
    if wanted := {name: value for name, value in (("check_id", check), ("status", status)) if value}:
        if unsearched := db.session.scalar(query.order_by(Case.id).offset(_MOST_SEARCHED_CASES - 1).limit(1)):
            query = query.where(Case.id <= unsearched)
        query = query.where(select(CaseResult).filter_by(**wanted).where(CaseResult.case_id == Case.id).exists())
    ids = db.session.scalars(query.order_by(Case.id).limit(limit + 1)).all()
    return Page(load_cases(evaluation, ids[:limit]), ids[limit - 1] if len(ids) > limit else unsearched)
