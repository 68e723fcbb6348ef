"""Python's values and tables as JSON. pandas and NumPy are recognised without being imported."""

import dataclasses
import sys
from collections.abc import Iterable, Iterator, Mapping
from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum
from itertools import chain, islice
from math import isinf, isnan
from pathlib import Path, PurePath
from typing import Any
from uuid import UUID

from evalbook.rules.limits import MAX_NESTING
from evalbook.rules.refusal import invalid_field
from evalbook.rules.values import Json, JsonObject, encode, excerpt

_PLAIN = frozenset({str, int, bool, type(None)})


def as_json(value: Any, depth: int = 0) -> Json:
    """A copy in which NaN, NaT and NA are null. A ValueError says what has no JSON form."""
    if type(value) in _PLAIN:
        return value
    if depth > MAX_NESTING:
        raise ValueError(f"it is nested more than {MAX_NESTING} levels deep")
    if isinstance(value, float):
        if isinf(value):
            raise ValueError("JSON has no infinity")
        return None if isnan(value) else float(value)
    if isinstance(value, dict | Mapping):
        items = {_key(key): as_json(item, depth + 1) for key, item in value.items()}
        if len(items) < len(value):
            raise ValueError("two of its keys are the same as text")
        return items
    if isinstance(value, list | tuple):
        return [as_json(item, depth + 1) for item in value]
    return as_json(_simpler(value), depth + 1)


def _key(key: Any) -> str:
    return key if type(key) is str else str(as_json(key))


def _simpler(value: Any) -> Any:
    pandas, numpy = sys.modules.get("pandas"), sys.modules.get("numpy")
    if pandas and (value is pandas.NA or value is pandas.NaT):
        return None
    if numpy and isinstance(value, numpy.generic | numpy.ndarray):
        return _from_numpy(value, numpy)
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, timedelta):
        return value.total_seconds()
    if isinstance(value, Decimal) and value.is_nan():
        return None
    if isinstance(value, str | Decimal | UUID | PurePath):
        return str(value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    for method in ("model_dump", "tolist"):
        if hasattr(type(value), method):
            return getattr(value, method)()
    raise ValueError(f"a value of type {type(value).__name__} has no JSON form")


def _from_numpy(value: Any, numpy: Any) -> Any:
    kind = value.dtype.kind
    if kind not in "mMf":
        return value.tolist()
    if value.ndim:
        return list(value)
    if kind == "f":
        # By its digits, or a float32 0.7 would fall short of 0.7.
        return float(str(value))
    if numpy.isnat(value):
        return None
    return str(value) if kind == "M" else float(value / numpy.timedelta64(1, "s"))


def write_rows(data: Any, path: Path) -> Path:
    """As JSONL, so that they are read just as a file is. A row's line is its number."""
    rows = _json_rows(data)
    head = list(islice(rows, 2))
    if not head:
        raise invalid_field("data", "There are no rows.", "NO_EXAMPLES")
    with path.open("w", encoding="utf-8") as file:
        # A lone object that holds a list would be read as a wrapper around the rows, so it goes in an array.
        file.writelines(f"{encode(row)}\n" for row in (chain(head, rows) if len(head) > 1 else [head]))
    return path


def _json_rows(data: Any) -> Iterator[JsonObject]:
    for number, row in enumerate(_rows(data), 1):
        if isinstance(row, str):
            row = {"input": row}
        try:
            converted = as_json(row)
        except ValueError as error:
            raise invalid_field("data", f"Row {number:,}{_column_at_fault(row)}: {error}.") from None
        if not isinstance(converted, dict):
            raise invalid_field("data", f"Row {number:,} is {excerpt(converted)}. Each row must be a dict.")
        yield converted


def _column_at_fault(row: Any) -> str:
    for column, value in row.items() if isinstance(row, Mapping) else ():
        try:
            as_json(value, 1)
        except ValueError:
            return f", column {excerpt(str(column))}"
    return ""


def _cells(column: Any) -> Iterable[Any]:
    # One gap makes pandas turn a column of integers into floats, and "18" is not "18.0".
    if column.dtype == "float64" and column.hasnans:
        present = column.dropna()
        if ((present % 1 == 0) & (present.abs() < 2**53)).all():
            column = column.astype("Int64")
    cells: Iterable[Any] = column.to_numpy() if column.dtype == "float32" else column.tolist()
    return cells


def _rows(data: Any) -> Iterable[Any]:
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(data, pandas.DataFrame):
        if not data.columns.is_unique:
            twice = data.columns[data.columns.duplicated()][0]
            raise invalid_field("data", f"Two columns are named {excerpt(str(twice))}.")
        # As after set_index("id"). An index with no name is only a position.
        named = [name for name in data.index.names if name is not None and name not in data.columns]
        frame = data.reset_index(level=named) if named else data
        columns = [_cells(column) for _, column in frame.items()]
        names = list(frame.columns)
        return (dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True))
    if isinstance(data, Mapping | bytes) or not isinstance(data, Iterable):
        raise invalid_field("data", f"Give a data frame, a list of dicts or a file's path, not {type(data).__name__}.")
    return data
