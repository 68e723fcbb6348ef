"""Starting the processes of `serve`, `web` and `worker`."""

import gc
from typing import Any

lazy from evalbook.cli.processes import run_processes


def launch(**parts: Any) -> None:
    # Imports make little garbage, and looking for it took a tenth of the start. The supervisor turns this on again.
    gc.disable()
    run_processes(**parts)
