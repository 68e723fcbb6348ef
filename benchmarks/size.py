"""The wheel and all that it needs, installed with bytecode in a new environment. It needs a package index."""

import subprocess
import sys
import venv
from pathlib import Path

from benchmarks.support.trial import Trial

_CHECKOUT = Path(__file__).resolve().parents[1]


def _output(*command: object) -> str:
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def run(trial: Trial) -> None:
    environment = trial.folder / "environment"
    _output(sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", trial.folder, _CHECKOUT)
    (wheel,) = trial.folder.glob("*.whl")
    venv.create(environment, symlinks=True)
    _output(sys.executable, "-m", "pip", "--python", environment / "bin/python", "install", "--compile", wheel)
    assert "Usage" in _output(environment / "bin/evalbook", "--help")
    kibibytes = int(_output("du", "-sk", environment).split()[0])
    trial.note("installed size on disk", "pip", kibibytes * 1024 / 1e6, "MB", target=350)
    trial.note("installed packages", "pip", len(list(environment.glob("lib/*/*/*.dist-info"))), "packages")
