"""Excel workbooks."""

import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date, datetime, time, timedelta
from functools import partial
from typing import IO, Any

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from evalbook.files.grid import Line, fill_table
from evalbook.files.names import fold
from evalbook.files.table import Source, Table, bad_file
from evalbook.rules.limits import MAX_SHEET_CELLS, MAX_UPLOAD_BYTES
from evalbook.rules.refusal import invalid_field, suggest
from evalbook.rules.values import Json

# The address of a cell that is not an empty tag, which only carries a style.
_ADDRESS = re.compile(rb"""r=["']([A-Za-z]{1,7})([0-9]{1,10})["'][^/>]{0,200}+>""")
# A formula that gave empty text is marked t="str", and so is not one of these.
_UNCALCULATED = re.compile(
    rb'<c r="([A-Z]+[0-9]+)"(?: s="[0-9]+")?><f(?: [^<>]*?)?(?:/>|>[^<]*</f>)(?:<v ?/>|<v></v>)?</c>'
)
_LARGEST_EXACT = 2**53


def read_workbook(source: Source) -> Table:
    with _opened(source) as workbook:
        sheets, load = _sheet_names(workbook), partial(workbook.get_sheet_by_name, load_merged_cells=True)
        if source.sheet is None:
            sheet = next((sheet for sheet in map(load, sheets) if sheet.start is not None), None)
        else:
            sheet = load(_named(source, source.sheet, sheets))
    if sheet is None or sheet.start is None:
        raise bad_file(source.name, "this workbook is empty" if sheet is None else f"sheet “{sheet.name}” is empty")
    table = Table(source.name, [], iter(()), "row", cells_are_text=True, sheets=sheets, sheet=sheet.name)
    if source.sheet is None and len(sheets) > 1:
        table.note(f"Sheet “{sheet.name}” was read. The sheet option chooses among: {', '.join(sheets[:30])}.")
    return fill_table(table, _merged_down(table, sheet, _cells(table, sheet)))


def sheet_names(source: Source) -> list[str]:
    with _opened(source) as workbook:
        return _sheet_names(workbook)


@contextmanager
def _opened(source: Source) -> Iterator[CalamineWorkbook]:
    try:
        _require_bearable(source)
        source.stream.seek(0)
        yield CalamineWorkbook.from_filelike(source.stream)
    except CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError:
        problem = "this is not an xlsx workbook, or it is damaged or has a password. Save it again as xlsx or CSV"
        raise bad_file(source.name, problem) from None


def _sheet_names(workbook: CalamineWorkbook) -> list[str]:
    """The visible ones first."""
    sheets = [sheet for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    return [sheet.name for sheet in sorted(sheets, key=lambda sheet: sheet.visible != SheetVisibleEnum.Visible)]


def _named(source: Source, wanted: str, sheets: list[str]) -> str:
    for name in [wanted] if wanted in sheets else sheets:
        if fold(name) == fold(wanted):
            return name
    raise invalid_field("sheet", f"{source.name} has no sheet “{wanted}”. {suggest(wanted, sheets)}")


def _require_bearable(source: Source) -> None:
    """Calamine holds a sheet's whole rectangle in memory, and ends the process if it cannot."""
    with zipfile.ZipFile(source.stream) as archive:
        if sum(part.file_size for part in archive.infolist()) > MAX_UPLOAD_BYTES:
            problem = f"a workbook may unzip to at most {MAX_UPLOAD_BYTES // 1_000_000:,} MB. Save it as CSV"
            raise bad_file(source.name, problem)
        for part in archive.infolist():
            with archive.open(part) as content:
                if part.filename.lower().endswith(".xml") and (fault := _fault_in(content)):
                    raise bad_file(source.name, fault)


def _fault_in(content: IO[bytes]) -> str | None:
    letters, height, tail = b"", 0, b""
    while block := content.read(1_000_000):
        if addresses := _ADDRESS.findall(tail + block):
            columns, rows = zip(*addresses, strict=True)
            letters = max({letters, *columns}, key=lambda column: (len(column), column.upper())).upper()
            height = max(height, *map(int, set(rows)))
            width = sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters)))
            if width * height > MAX_SHEET_CELLS:
                problem = f"a sheet reaches to {letters.decode()}{height}, which is more than {MAX_SHEET_CELLS:,} cells"
                return f"{problem}. Delete stray cells, or save it as CSV"
        # Calamine would give an empty cell, and an empty output contains nothing forbidden.
        if b"<f" in block and (formula := _UNCALCULATED.search(tail + block)):
            return f"the formula in {formula[1].decode()} has no saved value. Open and save the workbook in Excel"
        tail = block[-10_000:]
    return None


def _cells(table: Table, sheet: CalamineSheet) -> Iterator[Line]:
    rows: Iterator[list[Any]] = sheet.iter_rows(preserve_errors=True)
    for number, cells in enumerate(rows, 1):
        yield number, [cell if type(cell) is str else _value(table, number, cell) for cell in cells]


def _merged_down(table: Table, sheet: CalamineSheet, lines: Iterator[Line]) -> Iterator[Line]:
    """A cell that is merged over several rows speaks for each, though only the first holds its value."""
    assert sheet.start
    spans: dict[int, list[tuple[int, int]]] = {}
    for (top, column), (bottom, _) in sheet.merged_cell_ranges:
        if bottom > top and 0 <= column - sheet.start[1] < sheet.width:
            spans.setdefault(top + 1, []).append((column - sheet.start[1], bottom + 1))
    above: dict[int, tuple[int, Json]] = {}
    for number, cells in lines:
        if above and any(cell != "" for cell in cells):
            for index, (last, value) in above.items():
                if number <= last:
                    cells[index] = value
                    table.note("A cell that is merged over several rows was read in each of them.")
        for index, last in spans.get(number, ()):
            above[index] = last, cells[index]
        yield number, cells


def _value(table: Table, number: int, cell: Any) -> Json:
    if isinstance(cell, float):
        # A workbook has only floats, and 4 must not be compared as “4.0”.
        return int(cell) if cell.is_integer() and abs(cell) <= _LARGEST_EXACT else cell
    if isinstance(cell, CellError):
        table.note(f"Row {number:,} has the spreadsheet error {cell.value}.")
        return cell.value
    if isinstance(cell, date | time):
        table.note("Dates and times were read as ISO 8601 text, such as 2024-01-31.")
        return (cell.date() if isinstance(cell, datetime) and cell.time() == time() else cell).isoformat()
    if isinstance(cell, timedelta):
        minutes, seconds = divmod(round(abs(cell.total_seconds())), 60)
        return f"{'-' if cell.days < 0 else ''}{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    return cell
