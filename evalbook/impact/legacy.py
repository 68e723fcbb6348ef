"""Importing another product's scorers and their past results: all of a file or none, and nothing twice."""

from collections.abc import Sequence
from datetime import timedelta
from typing import NamedTuple

from sqlalchemy import ColumnElement, Select, delete, func, select

from evalbook.accounts.access import Actor
from evalbook.accounts.models import Project
from evalbook.files.read import read_table
from evalbook.files.table import Source, Table, bad_file
from evalbook.impact.legacy_file import Definition, LegacyRow, PastResult, read_legacy_rows
from evalbook.impact.models import LegacyImport, LegacyResult, LegacyScorer
from evalbook.impact.scales import describe_scale, read_score
from evalbook.platform.bulk import chunks, delete_in_chunks, fetch_rows, insert_rows, stream_rows
from evalbook.platform.database import add, changed_rows, db, lock, transaction
from evalbook.rules.times import now
from evalbook.rules.values import encode_optional

_ABANDONED_AFTER = timedelta(hours=1)
_COLUMNS = ("project_id", "import_id", "scorer_name", "status", "result_id", "subject", "score", "scored_us", "reason")


class Imported(NamedTuple):
    new_scorers: int
    new_results: int
    duplicate_results: int
    notes: list[str]


class _NewResult(NamedTuple):
    scorer: str
    status: str
    result: PastResult


def import_legacy(actor: Actor, source: Source) -> Imported:
    actor.require("member", "import legacy results")
    table = read_table(source)
    rows = list(read_legacy_rows(table))
    if not rows:
        raise bad_file(source.name, "it has no rows")
    _discard(actor, LegacyImport.created_at < now() - _ABANDONED_AFTER)
    while True:
        # What is new is judged against this state. If another import changes it meanwhile, judge again.
        state = _state(actor)
        stored = {s.name: Definition(s.scale, s.description) for s in db.session.scalars(actor.select(LegacyScorer))}
        defined = _definitions(table, rows, stored)
        results = _new_results(actor, table, rows, defined)
        scorers = {name: definition for name, definition in defined.items() if name not in stored}
        if not (results or scorers) or _publish(actor, _stage(actor, source.name, results), scorers, state):
            repeated = sum(row.result is not None for row in rows) - len(results)
            return Imported(len(scorers), len(results), repeated, table.notes)


def _state(actor: Actor) -> list[Sequence[int]]:
    imports = select(LegacyImport.id).filter_by(project_id=actor.project_id, published=True)
    scorers = select(LegacyScorer.id).filter_by(project_id=actor.project_id)
    return [sorted(db.session.scalars(query)) for query in (imports, scorers)]


def _definitions(table: Table, rows: list[LegacyRow], stored: dict[str, Definition]) -> dict[str, Definition]:
    defined = dict(stored)
    for number, scorer, definition, _ in rows:
        if definition and (first := defined.setdefault(scorer, definition)).scale != definition.scale:
            problem = f"“{scorer}” already has another scale ({describe_scale(first.scale)}). Give this one a new name"
            raise bad_file(table.place(number), problem)
    return defined


def _new_results(actor: Actor, table: Table, rows: list[LegacyRow], defined: dict[str, Definition]) -> list[_NewResult]:
    seen: dict[tuple[object, ...], tuple[object, ...]] = {}
    new = []
    for name in {row.scorer for row in rows}:
        columns = (getattr(LegacyResult, field) for field in PastResult._fields)
        for page in stream_rows(select(LegacyResult.id, *columns).where(*results_of(actor, name)), LegacyResult.id):
            seen |= {_identity(name, earlier): _substance(earlier) for earlier in (PastResult(*r[1:]) for r in page)}
    for number, scorer, _, result in rows:
        if result is None:
            continue
        if scorer not in defined:
            raise bad_file(table.place(number), f"no row here or in an earlier import gives “{scorer}” a scale")
        try:
            score, status = read_score(defined[scorer].scale, result.score)
        except ValueError as error:
            raise bad_file(table.place(number), str(error)) from None
        result = result._replace(score=score)
        if (identity := _identity(scorer, result)) not in seen:
            seen[identity] = _substance(result)
            new.append(_NewResult(scorer, status, result))
        elif seen[identity] != _substance(result):
            problem = (
                f"“{scorer}” already has a result with the id {result.result_id} and another subject, score or time"
            )
            raise bad_file(table.place(number), problem)
    return new


def _substance(result: PastResult) -> tuple[object, ...]:
    return result.subject, result.score, result.scored_us


def _identity(scorer: str, result: PastResult) -> tuple[object, ...]:
    return scorer, result.result_id or _substance(result)


def _stage(actor: Actor, file_name: str, results: list[_NewResult]) -> int:
    with transaction():
        import_id = add(LegacyImport(project_id=actor.project_id, file_name=file_name, created_by=actor.name)).id
    for chunk in chunks(results, lambda new: len(new.result.reason or "")):
        rows = [
            (
                actor.project_id,
                import_id,
                scorer,
                status,
                *result._replace(score=encode_optional(result.score), reason=encode_optional(result.reason)),
            )
            for scorer, status, result in chunk
        ]
        with transaction():
            insert_rows(LegacyResult, _COLUMNS, rows)
    return import_id


def _publish(actor: Actor, import_id: int, scorers: dict[str, Definition], state: list[Sequence[int]]) -> bool:
    with transaction():
        lock(db.session.get_one(Project, actor.project_id))
        if _state(actor) == state:
            actor.get(LegacyImport, import_id).published = True
            db.session.add_all(
                LegacyScorer(project_id=actor.project_id, name=name, created_by=actor.name, **definition._asdict())
                for name, definition in scorers.items()
            )
            return True
    _discard(actor, LegacyImport.id == import_id)
    return False


def _discard(actor: Actor, which: ColumnElement[bool]) -> None:
    unpublished = select(LegacyImport.id).filter_by(project_id=actor.project_id, published=False).where(which)
    for import_id in db.session.scalars(unpublished).all():
        delete_in_chunks(LegacyResult, LegacyResult.import_id == import_id)
        with transaction():
            changed_rows(delete(LegacyImport).filter_by(id=import_id))


def remove_scorer(actor: Actor, scorer_id: int) -> None:
    """With its results, as when its scale was imported wrongly. Interrupted, it can be asked again."""
    actor.require("admin", "remove a legacy scorer")
    name = actor.get(LegacyScorer, scorer_id).name
    delete_in_chunks(LegacyResult, *results_of(actor, name))
    with transaction():
        lock(db.session.get_one(Project, actor.project_id))
        if changed_rows(delete(LegacyScorer).filter_by(id=scorer_id)):
            # Any that an import published meanwhile.
            changed_rows(delete(LegacyResult).where(*results_of(actor, name)))


def results_of(actor: Actor, scorer_name: str | None = None) -> list[ColumnElement[bool]]:
    published = select(LegacyImport.id).filter_by(project_id=actor.project_id, published=True)
    of_scorer = [LegacyResult.scorer_name == scorer_name] if scorer_name else []
    return [LegacyResult.project_id == actor.project_id, *of_scorer, LegacyResult.import_id.in_(published)]


def select_results(actor: Actor, scorer: LegacyScorer) -> Select[LegacyResult]:
    return select(LegacyResult).where(*results_of(actor, scorer.name))


def count_results(actor: Actor, scorers: Sequence[LegacyScorer]) -> dict[str, dict[str, int]]:
    """By scorer's name and status."""
    counts = {scorer.name: dict.fromkeys(("pass", "fail", "undecided"), 0) for scorer in scorers}
    groups = (LegacyResult.scorer_name, LegacyResult.status)
    query = select(*groups, func.count()).where(*results_of(actor), LegacyResult.scorer_name.in_(counts))
    for name, status, count in fetch_rows(query.group_by(*groups)):
        counts[name][status] = count
    return counts
