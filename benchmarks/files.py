"""A dataset imported from each format."""

import csv
import io
import json

import openpyxl
import yaml

from benchmarks.support.trial import Trial

ROWS = 20_000


def _csv(rows: list[dict]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows([rows[0], *(row.values() for row in rows)])
    return text.getvalue().encode()


def _jsonl(rows: list[dict]) -> bytes:
    return "\n".join(map(json.dumps, rows)).encode()


def _files(rows: list[dict]) -> dict[str, bytes]:
    workbook, packed = openpyxl.Workbook(write_only=True), io.BytesIO()
    sheet = workbook.create_sheet()
    for cells in [rows[0], *(row.values() for row in rows)]:
        sheet.append(list(cells))
    workbook.save(packed)
    return {"csv": _csv(rows), "jsonl": _jsonl(rows), "json": json.dumps(rows).encode(), "xlsx": packed.getvalue()}


def _other_tools_files(rows: list[dict]) -> dict[str, tuple[str, bytes]]:
    tests = [{"question": row["input"], "__expected": f"contains:{row['expected']}"} for row in rows]
    samples = [{"id": row["id"], "input": row["input"], "target": row["expected"]} for row in rows]
    chats = [{"input": [{"role": "user", "content": row["input"]}], "ideal": row["expected"]} for row in rows]
    config = {"tests": [{"vars": {"q": row["input"]}, "assert": [{"type": "is-json"}]} for row in rows]}
    return {
        "promptfoo's CSV": ("tests.csv", _csv(tests)),
        "promptfoo's YAML": ("promptfooconfig.yaml", yaml.dump(config, Dumper=yaml.CSafeDumper).encode()),
        "Inspect": ("samples.jsonl", _jsonl(samples)),
        "openai/evals": ("chats.jsonl", _jsonl(chats)),
    }


def run(trial: Trial) -> None:
    rows = trial.workload.rows
    with trial.serving() as api:
        site = trial.site
        for suffix, content in _files(rows).items():
            file = {"file": (f"rows.{suffix}", content)}
            with trial.timing(suffix):
                api.import_dataset(file["file"])
            with trial.timing(f"{suffix}, preview", "page"):
                assert rows[0]["id"] in site.post("datasets/new", {"preview": "1"}, files=file).text
            with trial.timing(suffix, "page"):
                site.post("datasets/new", {"name": suffix}, files=file).raise_for_status()
        stored = [(one["examples"], one["digest"]) for one in api.list("datasets")]
        assert stored == [(len(rows), stored[0][1])] * 8, stored

        aligned = {part: (f"{part}.txt", "\n".join(row[part] for row in rows)) for part in ("input", "expected")}
        with trial.timing("line-aligned text"):
            dataset = api.post("datasets", data={"name": "Aligned"}, files=aligned)
        assert dataset["examples"] == len(rows)
        with trial.timing("a new version with one more example"):
            edited = api.post(f"datasets/{dataset['id']}/versions", {"add": [{"id": "new", "input": "One more"}]})
        assert edited["examples"] == len(rows) + 1

        for number, (tool, (name, content)) in enumerate(_other_tools_files(rows).items()):
            (trial.folder / name).write_bytes(content)
            with trial.timing(tool):
                imported = api.upload("imports", (name, content), name=tool).json()
            assert api.get(f"datasets/{imported['suite']['dataset']['id']}")["examples"] == len(rows)
            assert f"{len(rows):,} examples" in trial.command(tool, "import", name, "--to", f"suite{number}.yaml")
