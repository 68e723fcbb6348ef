"""Opening a file as a table. Its suffix gives the format."""

from collections import deque
from itertools import islice
from pathlib import PurePath

from evalbook.files.delimited import read_delimited
from evalbook.files.json_rows import read_json
from evalbook.files.table import Source, Table, bad_file
from evalbook.files.text import read_lines
from evalbook.rules.limits import MAX_ROWS
from evalbook.rules.refusal import invalid_field
lazy from evalbook.files.workbook import read_workbook

_SEPARATORS = {".csv": ",", ".tsv": "\t", ".tab": "\t"}
_JSON_LINES = (".jsonl", ".ndjson", ".jsonlines")
# Reading these as lines of text would give nonsense.
_UNREADABLE = (
    *(".xls", ".xlsb", ".ods", ".numbers", ".parquet", ".arrow", ".pdf", ".docx"),
    *(".zip", ".gz", ".bz2", ".xz", ".zst", ".yaml", ".yml", ".xml"),
)


def is_workbook(source: Source) -> bool:
    return _suffix(source) in (".xlsx", ".xlsm")


def read_table(source: Source) -> Table:
    """Faults in the first rows are refused here, and later ones as `rows` reaches them."""
    # Counting takes a fraction of the time that storing would, only to be refused at the end.
    may_be_too_long = not is_workbook(source) and _line_count(source) > MAX_ROWS
    if may_be_too_long and next(islice(_open(source).rows, MAX_ROWS, None), None):
        raise bad_file(source.name, f"a file may have at most {MAX_ROWS:,} rows")
    return _open(source)


def every_column(source: Source) -> list[str]:
    """Also the keys that only late rows have."""
    table = read_table(source)
    if table.may_grow:
        deque(table.rows, maxlen=0)
    return table.columns


def _line_count(source: Source) -> int:
    source.stream.seek(0)
    return sum(block.count(b"\n") for block in iter(lambda: source.stream.read(1_000_000), b""))


def _open(source: Source) -> Table:
    source.stream.seek(0)
    suffix = _suffix(source)
    if is_workbook(source):
        return read_workbook(source)
    if source.sheet is not None:
        raise invalid_field("sheet", f"{source.name} is not a workbook, so it has no sheets.")
    if suffix in _SEPARATORS:
        return read_delimited(source, _SEPARATORS[suffix])
    if suffix == ".json" or suffix in _JSON_LINES:
        return read_json(source, by_line=suffix != ".json")
    if suffix in _UNREADABLE:
        raise bad_file(source.name, f"{suffix} files cannot be read. Use CSV, TSV, JSONL, JSON, xlsx or plain text")
    return read_lines(source)


def _suffix(source: Source) -> str:
    return PurePath(source.name).suffix.lower()
