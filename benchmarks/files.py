"""A dataset uploaded in each format, then searched and exported."""

import csv
import io
import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import openpyxl

from benchmarks.support.measure import Figure, serving, timed
from benchmarks.support.workload import Workload
from tests.support.api import Api

SIZES = (10_000,)


def _files(rows: list[dict]) -> dict[str, bytes]:
    grid = [list(rows[0]), *(list(row.values()) for row in rows)]
    text, workbook, packed = io.StringIO(), openpyxl.Workbook(write_only=True), io.BytesIO()
    csv.writer(text).writerows(grid)
    sheet = workbook.create_sheet()
    for cells in grid:
        sheet.append(cells)
    workbook.save(packed)
    return {
        "csv": text.getvalue().encode(),
        "jsonl": "\n".join(map(json.dumps, rows)).encode(),
        "json": json.dumps(rows).encode(),
        "xlsx": packed.getvalue(),
    }


def run(folder: Path, rows: int) -> Iterator[Figure]:
    workload, digests = Workload(rows), set()
    files = _files(workload.rows)
    with serving(folder) as server:
        api = Api(server, server.new_project())
        for suffix, content in files.items():
            dataset, seconds = timed(partial(api.import_dataset, (f"rows.{suffix}", content)))
            assert dataset["examples"] == rows
            digests.add(dataset["digest"])
            yield Figure(f"import {suffix}", seconds, "s")
        assert len(digests) == 1
        for suffix in ("csv", "jsonl"):
            exported, seconds = timed(partial(api.request, "GET", f"datasets/{dataset['id']}/export?format={suffix}"))
            assert workload.rows[-1]["output"] in exported.text
            yield Figure(f"export {suffix}", seconds, "s")
        last_id = workload.rows[-1]["id"]
        found, seconds = timed(lambda: api.list(f"datasets/{dataset['id']}/examples", search=last_id))
        assert [example["id"] for example in found] == [last_id]
        yield Figure("find the last example", seconds, "s")
