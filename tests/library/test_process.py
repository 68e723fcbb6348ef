"""What `evaluate` does to the process that calls it."""

import json
import signal
import subprocess
import sys
from pathlib import Path

import nbclient
import nbformat
import pytest

from tests.support.server import EVALBOOK

NOTEBOOK = Path(__file__).resolve().parents[2] / "examples" / "notebook" / "evaluate.ipynb"

TIDY = """
import sys, evalbook
assert not {"flask", "sqlalchemy", "requests", "evalbook.library"} & set(sys.modules)
import gc, logging, os, signal, threading

def state():
    signals = [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)]
    logs = logging.root.handlers[:], logging.root.level, mine.disabled
    return signals, logs, gc.isenabled(), gc.get_threshold(), gc.get_freeze_count(), sys.path[:], dict(os.environ)

mine, words = logging.getLogger("mine"), {"one", "two", "three", "A"}
before, threads = state(), []
for _ in range(6):
    result = evalbook.evaluate(["a"], str.upper, checks=[lambda output: output in words])
    threads.append(threading.active_count())
assert result and state() == before and "pandas" not in sys.modules
assert min(threads[3:]) <= max(threads[:2]), threads
print(next(result.client.items("suites"))["checks"][0]["config"]["fingerprint"])
"""

INTERRUPTED = """
import json, time, evalbook

def slow(question):
    if question == "3":
        print("calling", flush=True)
    time.sleep(0.05)
    return question

try:
    evalbook.evaluate(map(str, range(5_000)), slow, checks=[lambda output: True], concurrency=1)
except KeyboardInterrupt:
    after = evalbook.evaluate([{"expected": "a", "output": "a"}], checks=["exact"])
    print(json.dumps([[one["status"], one["verdict"]] for one in after.client.evaluations()][:2]))
"""


@pytest.mark.slow
def test_it_leaves_the_process_as_it_was_and_a_function_is_the_same_in_another(monkeypatch):
    printed = set()
    for seed in "12":
        monkeypatch.setenv("PYTHONHASHSEED", seed)
        finished = subprocess.run([sys.executable, "-c", TIDY], capture_output=True, text=True, timeout=120)
        assert (finished.returncode, finished.stderr) == (0, "")
        printed.add(finished.stdout)
    assert len(printed) == 1


def test_an_interrupt_cancels_the_evaluation_and_reaches_the_caller():
    # A test run in the background starts its children with this signal ignored.
    code = f"import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n{INTERRUPTED}"
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout.readline() == "calling\n"
        process.send_signal(signal.SIGINT)
        printed = process.communicate(timeout=120)[0]
    assert json.loads(printed) == [["completed", "pass"], ["cancelled", "inconclusive"]]


@pytest.mark.slow
def test_the_example_notebook_runs(tmp_path, monkeypatch):
    for name in ("IPYTHONDIR", "JUPYTER_DATA_DIR"):
        monkeypatch.setenv(name, str(tmp_path / name))
    notebook = nbformat.read(NOTEBOOK, as_version=4)
    nbclient.execute(notebook, cwd=tmp_path, timeout=120)

    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    shown = [output.data["text/html"] for output in outputs if "text/html" in output.get("data", ())]
    assert "<strong>Fail: " in shown[0]
    assert "category.reason" in shown[1]
    assert "<strong>Pass: " in shown[2]
    assert "fixes 20 and breaks 0" in shown[2]
    assert [output for output in outputs if output.get("name") == "stderr"] == []
    assert (tmp_path / "routing.zip").is_file()


def test_what_a_python_target_wrote_to_a_file_that_it_left_open_is_kept(tmp_path):
    (tmp_path / "app.py").write_text(
        "log = open('calls.log', 'w')\ndef echo(text):\n    log.write(text)\n    return text"
    )
    (tmp_path / "data.jsonl").write_text('{"input": "a", "expected": "a"}')
    suite = {"name": "Echo", "dataset": {"path": "data.jsonl"}, "checks": [{"id": "same", "scorer": "exact"}]}
    (tmp_path / "suite.yaml").write_text(json.dumps(suite | {"target": {"python": "app:echo"}}))

    # Not a fork, which would skip the interpreter's own ending.
    subprocess.run([*EVALBOOK, "run", "suite.yaml"], cwd=tmp_path, check=True)
    assert (tmp_path / "calls.log").read_text() == "a"
