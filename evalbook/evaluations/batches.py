"""A batch of submitted outputs: read and checked in full, and joined to examples, before any is stored."""

import marshal
from collections import Counter
from collections.abc import Iterable, Iterator
from tempfile import SpooledTemporaryFile
from typing import NamedTuple

from sqlalchemy import select

from evalbook.datasets.models import DatasetVersion, Example, ExampleOutput
from evalbook.evaluations.input_order import DatasetInputs, mark_of
from evalbook.files.fields import OUTPUT_FIELDS, FieldMap, MappedTable
from evalbook.files.names import suggested_fields
from evalbook.files.records import Records, encode_field, read_amount, read_repeat
from evalbook.files.table import Table, bad_file
from evalbook.platform.bulk import CHUNK_ROWS, among, chunks, fetch_rows
from evalbook.rules.limits import MAX_ROWS
from evalbook.rules.refusal import Refusal, invalid_field
from evalbook.rules.validation import text_id
from evalbook.rules.values import Json, JsonObject, encode
from evalbook.traces.spans import MAX_ID_CHARACTERS, is_id, normal_id

OUTPUT_KEYS = frozenset({"example_id", "trace_id", "error", *OUTPUT_FIELDS}) - {"id"}
_IN_MEMORY_BYTES = 16_000_000
# A guess at what a trace will add, which keeps a chunk to some hundred of them.
_TRACE_CHARACTERS = 20_000
_LONGEST_ERROR = 4_000


class SubmittedOutput(NamedTuple):
    number: int
    key: str | None
    repeat: int
    # The leading fields of StoredOutput. None for a file's row that has no output.
    values: tuple[str, str | None, float | None, str | None, float | None] | None
    # The trace to read the output from. Other values that were given replace the trace's.
    trace_id: str | None = None
    # As JSON: why there is no output.
    error_json: str | None = None
    # For a file that repeats its inputs: the `mark_of` this row's.
    input_mark: int | None = None

    def size(self) -> int:
        if self.trace_id:
            return _TRACE_CHARACTERS
        return len(self.values[0]) + len(self.values[1] or "") + len(self.error_json or "") if self.values else 0


class OutputBatch:
    """Waits in a temporary file, because how to join and count repeats depends on all of its rows."""

    def __init__(
        self, records: Records, rows: Iterable[SubmittedOutput], *, keyed: bool = False, input_column: str | None = None
    ) -> None:
        """The rows of a `keyed` batch already name their examples."""
        self.records = records
        self._keyed, self._input_column = keyed, input_column
        self._spool = SpooledTemporaryFile(_IN_MEMORY_BYTES)  # noqa: SIM115
        self._chunk_bytes: list[int] = []
        self._rows_of_repeat: Counter[int] = Counter()
        self.outputs = 0
        for chunk in chunks(rows, SubmittedOutput.size):
            self._rows_of_repeat.update(row.repeat for row in chunk)
            self.outputs += sum(row.values is not None for row in chunk)
            self._chunk_bytes.append(self._spool.write(marshal.dumps([tuple(row) for row in chunk])))
        self.notes = list(records.notes)
        self._repeat_shift = int(0 in self._rows_of_repeat)
        if self._repeat_shift:
            self.notes.append("The file counts repeats from 0, so each was raised by 1.")

    @property
    def is_empty(self) -> bool:
        return not self._rows_of_repeat

    @property
    def repeats_in_file(self) -> int | None:
        """A request states its repeats. A file's are as many as it holds."""
        return None if self.records.mapped is None else max(self._rows_of_repeat, default=1) + self._repeat_shift

    def joined(self, dataset: DatasetVersion | None) -> Iterator[list[SubmittedOutput]]:
        """Chunks in which every row has its example's id and a repeat that counts from 1."""
        if not self.outputs:
            return
        if dataset is None:
            raise invalid_field("outputs", "This suite has no dataset, so outputs have no examples to belong to.")
        by_order = self._choose_order(dataset)
        seen: Counter[int] = Counter()
        inputs = DatasetInputs(dataset, self._input_column)
        for chunk in self._chunks():
            if by_order:
                positions = _next_positions(chunk, seen)
                self._require_own_inputs(chunk, positions, inputs)
                chunk = _with_keys_at(chunk, positions, dataset)
            elif self._input_column and not dataset.has_own_ids:
                # Row numbers for ids are only an order too.
                self._require_own_inputs(chunk, [int(row.key or "") for row in chunk], inputs)
            if self._repeat_shift:
                chunk = [row._replace(repeat=row.repeat + 1) for row in chunk]
            yield [row for row in chunk if row.values]

    def _require_own_inputs(self, chunk: list[SubmittedOutput], positions: list[int], inputs: DatasetInputs) -> None:
        marked = [
            (row.number, position, row.input_mark)
            for row, position in zip(chunk, positions, strict=True)
            if row.input_mark is not None
        ]
        if marked and (found := inputs.misplaced([row[1:] for row in marked])):
            number, position, _ = marked[found[0]]
            problem = (
                f"its “{self._input_column}” is that of the dataset's example {found[1]:,}, but by order it belongs "
                f"to example {position:,}. Put the outputs in the dataset's order, or give both files an id column"
            )
            raise self.records.refusal(number, problem, "OUTPUTS_DO_NOT_LINE_UP")

    def _chunks(self) -> Iterator[list[SubmittedOutput]]:
        self._spool.seek(0)
        for size in self._chunk_bytes:
            yield [SubmittedOutput._make(row) for row in marshal.loads(self._spool.read(size))]

    def _choose_order(self, dataset: DatasetVersion) -> bool:
        if self._keyed:
            return False
        if "id" in (self.records.mapped or ()) and (dataset.has_own_ids or self._ids_are_row_numbers(dataset)):
            self.notes.append("Outputs were joined to examples by id.")
            return False
        for rows in self._rows_of_repeat.values():
            if rows != dataset.example_count:
                raise Refusal(
                    "OUTPUTS_DO_NOT_LINE_UP",
                    f"There are {rows:,} outputs for {dataset.example_count:,} examples, so they cannot be "
                    "joined by order. Give the dataset and the outputs an id column.",
                )
        self.notes.append("Outputs were joined to examples by order.")
        return True

    def _ids_are_row_numbers(self, dataset: DatasetVersion) -> bool:
        """As in an exported dataset that has since been sorted or filtered."""
        keys = (row.key or "" for chunk in self._chunks() for row in chunk)
        return all(key.isdecimal() and 1 <= int(key) <= dataset.example_count for key in keys)


def _next_positions(chunk: list[SubmittedOutput], seen: Counter[int]) -> list[int]:
    positions = []
    for row in chunk:
        seen[row.repeat] += 1
        positions.append(seen[row.repeat])
    return positions


def _with_keys_at(chunk: list[SubmittedOutput], positions: list[int], dataset: DatasetVersion) -> list[SubmittedOutput]:
    query = select(Example.position, Example.key).filter_by(version_id=dataset.id)
    keys = {row[0]: row[1] for row in fetch_rows(query.where(among(Example.position, positions)))}
    return [row._replace(key=keys[position]) for row, position in zip(chunk, positions, strict=True)]


def batch_from_request(outputs: list[Json]) -> OutputBatch:
    records = Records.from_request("outputs", outputs, OUTPUT_KEYS)
    return OutputBatch(records, _read(records), keyed=True)


def batch_from_table(table: Table, fields: FieldMap) -> OutputBatch:
    mapped = MappedTable(table, OUTPUT_FIELDS, fields)
    records = Records.from_table(mapped)
    taken = mapped.mapping.values()
    column = suggested_fields(name for name in table.columns if name not in taken)["input"]
    batch = OutputBatch(records, _read(records, column), input_column=column) if "output" in mapped.mapping else None
    if batch and batch.is_empty:
        raise bad_file(table.name, "it has a header but no rows")
    if batch is None or not batch.outputs:
        problem = f"Say which column of {table.name} is the output. It has: {', '.join(table.columns[:30])}."
        raise invalid_field("fields.output", problem, "UNKNOWN_COLUMN")
    return batch


def batch_from_dataset(dataset: DatasetVersion) -> OutputBatch:
    """The outputs that came in the dataset's own file."""
    step = max(1, CHUNK_ROWS * dataset.example_count // dataset.output_count // 5)
    query = (
        select(Example.position, Example.key, ExampleOutput.repeat, ExampleOutput.output_json)
        .join(
            ExampleOutput,
            (ExampleOutput.position == Example.position) & (ExampleOutput.version_id == dataset.id),
        )
        .where(Example.version_id == dataset.id)
    )
    rows = (
        SubmittedOutput(position, key, repeat, (output_json, None, None, None, None))
        for first in range(1, dataset.example_count + 1, step)
        for position, key, repeat, output_json in fetch_rows(
            query.where(Example.position.between(first, first + step - 1))
        )
    )
    notes = ["Outputs came from the dataset's own output column."]
    return OutputBatch(Records((), lambda position: f"Example {position:,}", frozenset(), notes), rows, keyed=True)


def _read(records: Records, input_column: str | None = None) -> Iterator[SubmittedOutput]:
    for count, (number, record) in enumerate(records.rows, 1):
        try:
            if count > MAX_ROWS:
                raise ValueError(f"a batch may have at most {MAX_ROWS:,} outputs")
            row = _submitted_output(number, record, from_file=records.mapped is not None)
            own_input = record["metadata"].get(input_column) if input_column else None
            yield row if own_input in (None, "") else row._replace(input_mark=mark_of(own_input))
        except ValueError as error:
            raise records.refusal(number, str(error)) from None


def _submitted_output(number: int, record: JsonObject, *, from_file: bool) -> SubmittedOutput:
    trace_id = None if from_file else _read_trace_id(record)
    error = None if from_file else _read_error(record)
    for name in () if from_file else ("example_id", "trace_id" if trace_id else "error" if error else "output"):
        if name not in record:
            raise ValueError(f"{name} is missing")
    key = record.get("id" if from_file else "example_id")
    repeat = read_repeat(record, first=0 if from_file else 1)
    values = (
        encode_field(record, "output") or "null",
        encode_field(record, "output_metadata"),
        read_amount(record, "latency_ms"),
        encode_field(record, "usage"),
        read_amount(record, "cost_usd"),
    )
    return SubmittedOutput(
        number,
        None if from_file and key in (None, "") else text_id(key),
        1 if repeat is None else repeat,
        values if trace_id or error or "output" in record else None,
        trace_id,
        error,
    )


def _read_error(record: JsonObject) -> str | None:
    error = record.get("error")
    if error is None:
        return None
    if not (isinstance(error, str) and error.strip()):
        raise ValueError("error must be text that says what went wrong")
    if record.get("output") is not None or record.get("trace_id") is not None:
        raise ValueError("give an error or an output, not both")
    return encode(error[:_LONGEST_ERROR])


def _read_trace_id(record: JsonObject) -> str | None:
    trace_id = record.get("trace_id")
    if trace_id is None:
        return None
    if not is_id(trace_id):
        raise ValueError(f"trace_id must be text of 1 to {MAX_ID_CHARACTERS} printable characters")
    if record.get("output") is not None:
        raise ValueError("give an output or a trace_id, not both")
    return normal_id(trace_id)
