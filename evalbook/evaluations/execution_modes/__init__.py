"""An execution mode says where outputs come from. Each is the `MODE` of the module with its name."""

from functools import cache

from evalbook.evaluations.execution_modes.base import ExecutionMode
from evalbook.platform.discovery import modules_of
from evalbook.rules.refusal import invalid_field


@cache
def execution_mode_named(name: str) -> type[ExecutionMode]:
    for module in modules_of(__name__):
        if module.__name__ == f"{__name__}.{name}":
            mode: type[ExecutionMode] = module.MODE
            return mode
    raise invalid_field("execution_mode", f"This EvalBook cannot run {name}.", "EXECUTION_MODE_UNAVAILABLE")
