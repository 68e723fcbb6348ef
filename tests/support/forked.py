"""The command in a process of its own, forked from one that has done its imports, which take most of a short run."""

import multiprocessing
import os
import runpy
import sys
from pathlib import Path
from subprocess import CompletedProcess
from tempfile import TemporaryDirectory

_PATIENCE_SECONDS = 300
_context = multiprocessing.get_context("forkserver")
_context.set_forkserver_preload(["tests.support.preloaded"], on_error="fail")


def run_forked(arguments, folder, environment):
    with TemporaryDirectory() as scratch:
        printed = [Path(scratch, name) for name in ("stdout", "stderr")]
        process = _context.Process(target=_as_command, args=(arguments, folder, environment, printed))
        process.start()
        process.join(_PATIENCE_SECONDS)
        if process.is_alive():
            process.kill()
            raise TimeoutError(f"evalbook {arguments} did not end.")
        return CompletedProcess(arguments, process.exitcode, *(path.read_text() for path in printed))


def _as_command(arguments, folder, environment, printed):
    for number, path in enumerate(printed, 1):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND), number)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    sys.argv = ["evalbook", *arguments]
    runpy.run_module("evalbook", run_name="__main__")
