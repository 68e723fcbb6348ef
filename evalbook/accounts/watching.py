"""Turns changes of the watched tables into audit entries, whichever verb makes them and however it writes."""

from typing import Any

from flask import g, has_request_context, request
from sqlalchemy import ColumnElement, Result, Table, event, inspect, select
from sqlalchemy.orm import ORMExecuteState, Session

from evalbook.accounts.audit import record, record_about_person, record_in_project
from evalbook.accounts.audited import ACTIONS_OF_ENDPOINTS, WATCHED, Watch
from evalbook.accounts.models import Person
from evalbook.platform.columns import Model
from evalbook.platform.database import db
from evalbook.platform.secrets import decrypt

Row = dict[str, Any]
_BEFORE_FLUSH = "rows_before_flush"


def _rows(table: Table, *conditions: ColumnElement[bool]) -> list[Row]:
    return [dict(row) for row in db.session.connection().execute(select(table).where(*conditions)).mappings()]


def _stored(table: Table, key: Any) -> Row | None:
    found = _rows(table, *(column == value for column, value in zip(table.primary_key, key, strict=True)))
    return found[0] if found else None


def _stored_object(row: Any) -> Row | None:
    return _stored(row.__table__, inspect(row).mapper.primary_key_from_instance(row))


def _before_flush(session: Session, *_: Any) -> None:
    touched = [row for row in session.deleted if row.__tablename__ in WATCHED]
    for row in session.dirty:
        watch = WATCHED.get(row.__tablename__)
        if watch and any(inspect(row).attrs[column].history.has_changes() for column in watch.changes):
            touched.append(row)
    session.info[_BEFORE_FLUSH] = [(row.__table__, _stored_object(row)) for row in touched]


def _after_flush(session: Session, *_: Any) -> None:
    for table, before in session.info.pop(_BEFORE_FLUSH, ()):
        if before:
            _note_what_became_of(table, before)
    for row in session.new:
        if row.__tablename__ in WATCHED:
            _note(row.__table__, None, _stored_object(row))


def _around_statement(state: ORMExecuteState) -> Result[Any] | None:
    statement: Any = state.statement
    if state.is_select or not statement.is_dml or statement.table.name not in WATCHED:
        return None
    table, watch = Model.metadata.tables.get(statement.table.name), WATCHED[statement.table.name]
    if not (watch.created if state.is_insert else watch.changes if state.is_update else watch.deleted):
        return None
    # Jobs update and delete by the thousand, and only ever finish what a request began.
    if table is None or not (state.is_insert or has_request_context()):
        return None
    earlier = [] if state.is_insert else _rows(table, statement.whereclause)
    result: Any = state.invoke_statement()
    if state.is_insert and result.rowcount:
        _note(table, None, _stored(table, result.inserted_primary_key))
    for before in earlier:
        _note_what_became_of(table, before)
    return result  # type: ignore[no-any-return]


def _before_commit(_: Session) -> None:
    action = has_request_context() and ACTIONS_OF_ENDPOINTS.get(request.endpoint or "")
    if action and "actor" in g and not g.get("endpoint_recorded"):
        g.endpoint_recorded = True
        (subject_id,) = (request.view_args or {}).values()
        record_in_project(action, g.actor.project_id, subject_id=subject_id)


def _note_what_became_of(table: Table, before: Row) -> None:
    _note(table, before, _stored(table, [before[column.name] for column in table.primary_key]))


def _note(table: Table, before: Row | None, after: Row | None) -> None:
    watch, row = WATCHED[table.name], after or before
    assert row
    detail = {column: row[column] for column in watch.shown if row[column] is not None}
    if before and after:
        changed = [column for column in watch.changes if _plain(column, before) != _plain(column, after)]
        verb = watch.changes[changed[0]] if changed else None
        if verb == "changed":
            detail["changed"] = [column.removeprefix("encrypted_") for column in changed]
        if verb == "deleted":
            row = before
        elif was := {
            name: before[name] for name in changed if name in (watch.name, *watch.shown) and before[name] is not None
        }:
            detail |= {name: after[name] for name in was} | {"was": was}
    else:
        verb = watch.created if after else watch.deleted
    if verb:
        _record(table.name, watch, f"{watch.kind}.{verb}", row, detail)


def _plain(column: str, row: Row) -> Any:
    """The same secret is encrypted differently each time that it is saved."""
    return decrypt(row[column]) if column.startswith("encrypted_") and row[column] else row[column]


def _record(table: str, watch: Watch, action: str, row: Row, detail: Row) -> None:
    if table in ("people", "identities"):
        return record_about_person(action, row.get("person_id") or row["id"], **detail)
    subject_id, subject, connection = row.get("id"), row.get(watch.name or ""), db.session.connection()
    if table == "memberships":
        subject_id = row["person_id"]
        subject = connection.scalar(select(Person.email).filter_by(id=subject_id))
    elif table == "suite_versions":
        subject_id = row["suite_id"]
        subject = (_stored(Model.metadata.tables["suites"], [subject_id]) or {})["name"]
    about = {"subject_id": subject_id, "subject": subject, "detail": detail}
    if project_id := row["id"] if table == "projects" else row.get("project_id"):
        return record_in_project(action, project_id, **about)
    return record(action, row.get("organization_id") or row["id"], **about)


event.listen(db.session, "before_flush", _before_flush)
event.listen(db.session, "after_flush", _after_flush)
event.listen(db.session, "do_orm_execute", _around_statement)
event.listen(db.session, "before_commit", _before_commit)
