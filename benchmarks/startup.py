"""How soon EvalBook answers, and what it holds while idle."""

import time

from benchmarks.support.trial import Trial
from tests.support.server import Server

_SETTLE_SECONDS = 2


def run(trial: Trial) -> None:
    assert "Usage" in trial.command("--help", "--help", target=0.3)
    trial.command("import evalbook", "-c", "import evalbook", door="library", target=0.1)
    for folder in ("a new", "an existing"):
        started = time.perf_counter()
        trial.server = Server(trial.folder)
        try:
            trial.wait_for_answer()
            trial.note(
                f"serve to first answer, in {folder} data folder", "command", time.perf_counter() - started, target=2
            )
            time.sleep(_SETTLE_SECONDS)
            idle = sum(process.memory_full_info().pss for process in trial.processes()) / 1e6
            trial.note(f"idle, all processes (PSS), in {folder} data folder", "command", idle, "MB", target=225)
        finally:
            trial.server.stop()
