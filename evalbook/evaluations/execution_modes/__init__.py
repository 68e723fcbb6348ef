"""An execution mode says where outputs come from. Each is the `MODE` of the module with its name."""

from importlib import import_module

from evalbook.evaluations.execution_modes.base import ExecutionMode


def execution_mode_named(name: str) -> type[ExecutionMode]:
    mode: type[ExecutionMode] = import_module(f"{__name__}.{name}").MODE
    return mode
