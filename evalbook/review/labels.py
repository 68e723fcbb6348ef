"""Giving, importing and exporting labels. None of it touches a result."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Select, delete, select

from evalbook.accounts.access import Actor
from evalbook.files.fields import FieldMap, MappedTable
from evalbook.files.read import read_table
from evalbook.files.records import Records, read_repeat
from evalbook.files.table import Source, bad_file
from evalbook.files.write import JSON_CELLS, csv_lines, exact_row, jsonl_lines
from evalbook.platform.bulk import chunks, fetch_rows, insert_rows, stream_rows
from evalbook.platform.database import changed_rows, transaction
from evalbook.review.models import Label
from evalbook.review.schemas import MAX_NOTE_CHARACTERS
from evalbook.review.scopes import ITEM_COLUMNS, Scope
from evalbook.rules.refusal import Refusal, invalid_field, not_found
from evalbook.rules.times import rfc3339
from evalbook.rules.validation import text_id
from evalbook.rules.values import Json, JsonObject, as_text, decode, encode_optional, excerpt
from evalbook.traces.models import as_time
from evalbook.traces.retention import expired_among
from evalbook.traces.spans import is_id, normal_id

LABEL_FIELDS = ("id", "trace_id", "repeat", "check", "label", "note")
_WORDS = {
    **dict.fromkeys(("pass", "passed", "true", "yes", "y", "1", "1.0"), "pass"),
    **dict.fromkeys(("fail", "failed", "false", "no", "n", "0", "0.0"), "fail"),
}
_GIVEN_COLUMNS = ("label", "note_json", "source", "labelled_by", "labelled_ns")
_EXPORTED = ("repeat", "check", "label", "note", "result", "source", "labelled_by", "labelled_at")


class _Given(NamedTuple):
    number: int
    label: str
    note: str | None


class Imported(NamedTuple):
    labels: int
    # Rows whose label was left empty.
    skipped: int
    notes: list[str]


def select_labels(scope: Scope, check_id: str | None = None) -> Select[Label]:
    labels = select(Label).filter_by(project_id=scope.project_id, scope=scope.key)
    return labels.filter_by(check_id=scope.check_id(check_id)) if check_id else labels


def give_label(
    actor: Actor, scope: Scope, check_id: str, item_id: int, label: str, note: str | None, source: str
) -> None:
    actor.require("member", "label")
    items = scope.items(check_id)
    if not (found := fetch_rows(items.where(items.selected_columns.item_id == item_id))):
        raise not_found("case or trace")
    _store(actor, scope, check_id, [(found[0], _Given(0, label, note))], source)


def remove_label(actor: Actor, label_id: int) -> None:
    actor.require("member", "remove a label")
    with transaction():
        changed_rows(delete(Label).filter_by(id=actor.get(Label, label_id).id))


def _store(actor: Actor, scope: Scope, check_id: str, labelled: Sequence[tuple[Any, _Given]], source: str) -> None:
    """A new label replaces the item's earlier one."""
    identity = {"project_id": actor.project_id, "scope": scope.key, "check_id": check_id}
    for chunk in chunks(labelled, lambda _: 4_000):
        with transaction():
            expired = expired_among(actor.project_id, [item.trace_id for item, given in chunk if given.note])
            changed_rows(delete(Label).filter_by(**identity).where(Label.item_id.in_([item[0] for item, _ in chunk])))
            signed = (source, actor.name, time.time_ns())
            rows = []
            for item, given in chunk:
                note = None if item.trace_id in expired else encode_optional(given.note)
                rows.append((*identity.values(), *item, given.label, note, *signed))
            insert_rows(Label, (*identity, *ITEM_COLUMNS, *_GIVEN_COLUMNS), rows)


def records_from_request(labels: list[Json]) -> Records:
    return Records.from_request("labels", labels, frozenset({"example_id", *LABEL_FIELDS}) - {"id"})


def records_from_file(source: Source, fields: FieldMap) -> Records:
    table = read_table(source)
    mapped = MappedTable(table, LABEL_FIELDS, fields)
    if not table.may_grow and not ("label" in mapped.mapping and mapped.mapping.keys() & {"id", "trace_id"}):
        columns = ", ".join(table.columns[:30])
        raise bad_file(table.name, f"it needs the columns label, and example_id or trace_id. It has: {columns}")
    return Records.from_table(mapped)


def import_labels(actor: Actor, scope: Scope, check_id: str | None, records: Records) -> Imported:
    """Every row is checked before any is stored. A row's own `check` wins over `check_id`."""
    actor.require("member", "import labels")
    by_check: defaultdict[str, dict[tuple[str, int | None], _Given]] = defaultdict(dict)
    skipped = 0
    for number, record in records.rows:
        if record.get("label") is None or not as_text(record["label"]).strip():
            skipped += 1
            continue
        try:
            own = by_check[scope.check_id(as_text(record.get("check") or "").strip() or check_id)]
            given, key = _read(number, record), (_read_key(scope, record), read_repeat(record, first=1))
        except (ValueError, Refusal) as error:
            raise records.refusal(number, str(error).removeprefix("check: ")) from None
        if (earlier := own.setdefault(key, given)).label != given.label:
            raise records.refusal(number, f"this label contradicts {records.place(earlier.number)}")
    if not by_check:
        raise invalid_field("labels", "No row has a label.")
    joined = {name: _join(scope, name, given, records) for name, given in by_check.items()}
    for name, labelled in joined.items():
        _store(actor, scope, name, labelled, "import")
    return Imported(sum(map(len, joined.values())), skipped, records.notes)


def _read(number: int, record: JsonObject) -> _Given:
    label = _WORDS.get(as_text(record["label"]).strip().casefold())
    if label is None:
        raise ValueError(f"label must be pass or fail, not {excerpt(record['label'])}")
    note = None if record.get("note") in (None, "") else as_text(record["note"])
    if note and len(note) > MAX_NOTE_CHARACTERS:
        raise ValueError(f"a note may have at most {MAX_NOTE_CHARACTERS:,} characters")
    return _Given(number, label, note)


def _read_key(scope: Scope, record: JsonObject) -> str:
    for name in (scope.id_field, "id", "trace_id"):
        if record.get(name) not in (None, ""):
            key = text_id(record[name])
            return normal_id(key) if "trace_id" in (name, scope.id_field) and is_id(key) else key
    raise ValueError(f"{scope.id_field} is missing")


def _join(
    scope: Scope, check_id: str, labels: dict[tuple[str, int | None], _Given], records: Records
) -> list[tuple[Any, _Given]]:
    items, by_key = scope.items(check_id), defaultdict(list)
    for keys in chunks({key for key, _ in labels}, len):
        for item in fetch_rows(items.where(items.selected_columns.key.in_(keys))):
            by_key[item.key].append(item)
    joined: dict[int, tuple[Any, _Given]] = {}
    for (key, repeat), given in labels.items():
        found = [item for item in by_key[key] if repeat in (None, item.repeat)]
        if len(found) != 1:
            absent = f"has no result for {check_id}" if scope.checks else "is not a trace of this project"
            problem = "has several repeats, so say which one is meant" if found else absent
            raise records.refusal(given.number, f"{excerpt(key)} {problem}")
        _, earlier = joined.setdefault(found[0].item_id, (found[0], given))
        if earlier.label != given.label:
            raise records.refusal(given.number, f"this label contradicts {records.place(earlier.number)}")
    return list(joined.values())


def describe_label(label: Any) -> JsonObject:
    """From a Label or a row of its table."""
    id_field = "example_id" if label.scope.startswith("evaluation") else "trace_id"
    values = (label.repeat, label.check_id, label.label, decode(label.note_json), label.status, label.source)
    signed = (label.labelled_by, rfc3339(as_time(label.labelled_ns)))
    return {id_field: label.key} | dict(zip(_EXPORTED, (*values, *signed), strict=True))


def export_labels(scope: Scope, check_id: str | None, file_format: str) -> tuple[Iterator[str], str, str]:
    """The lines, a file name and a media type. Either format can be imported again."""
    query = select_labels(scope, check_id).with_only_columns(*Label.__table__.columns)
    rows = (describe_label(row) for page in stream_rows(query, Label.id) for row in page)
    name = f"labels-{scope.key.replace(':', '-')}.{file_format}"
    if file_format == "csv":
        return csv_lines([scope.id_field, *_EXPORTED, JSON_CELLS], map(exact_row, rows)), name, "text/csv"
    return jsonl_lines(rows), name, "application/x-ndjson"
