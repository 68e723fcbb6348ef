import gc
import json
import os
import signal
import sys
from functools import partial
from subprocess import CompletedProcess

import pytest
import yaml
from click.testing import CliRunner

from evalbook.cli import main

SUMS = [{"id": "a", "input": "2+2", "expected": "4"}, {"id": "b", "input": "3+3", "expected": "6"}]


@pytest.fixture
def write(tmp_path):
    """Writes rows as JSONL, or text as it is, into the command's folder. Returns the name."""

    def write_file(name, content):
        text = content if isinstance(content, str) else "".join(f"{json.dumps(row)}\n" for row in content)
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
        return name

    return write_file


@pytest.fixture
def suite(write):
    """Writes a suite file with its data, by default two sums whose right outputs are in right.jsonl."""

    def write_suite(rows=SUMS, checks=({"id": "answer", "scorer": "exact"},), fields=None, **more):
        write("right.jsonl", [{"id": "a", "output": "4"}, {"id": "b", "output": "6"}])
        dataset = {"path": write("data.jsonl", rows), "fields": fields or {}}
        return write("suite.yaml", yaml.dump({"name": "sums", "dataset": dataset, "checks": list(checks)} | more))

    return write_suite


@pytest.fixture
def interruptible():
    """Tests that run in the background ignore Ctrl-C, and the commands that they start would inherit that."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.fixture
def run_here(evalbook):
    return partial(evalbook, "run")


@pytest.fixture
def run_on_server(api, tmp_path, monkeypatch):
    """In this process, since starting one costs more than such a run. `run_here` starts real ones."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path[:])
    place = dict.fromkeys(name for name in os.environ if name.startswith("EVALBOOK_"))
    place |= {"EVALBOOK_URL": api.server.url, "EVALBOOK_API_KEY": api.key, "EVALBOOK_DATA_DIR": str(tmp_path / "data")}
    handler, threshold = signal.getsignal(signal.SIGTERM), gc.get_threshold()

    def run(*arguments, **environment):
        command = ["run", *map(str, arguments)]
        result = CliRunner().invoke(main, command, env=place | environment, catch_exceptions=False)
        return CompletedProcess(command, result.exit_code, result.stdout, result.stderr)

    yield run
    signal.signal(signal.SIGTERM, handler)
    gc.set_threshold(*threshold)
    gc.unfreeze()


@pytest.fixture(params=["run_here", "run_on_server"])
def run_on_both(request):
    return request.getfixturevalue(request.param)
