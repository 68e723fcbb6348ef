"""How a lower layer tells the higher ones that something happened: through functions in jobs/."""

from collections.abc import Callable
from functools import cache
from typing import Any

from evalbook.platform.discovery import modules_of


@cache
def hooks_named(name: str) -> list[Callable[..., None]]:
    return [getattr(module, name) for module in modules_of("evalbook.jobs") if hasattr(module, name)]


def call_hooks(name: str, *arguments: Any) -> None:
    """Call the function of this name in each job module that has one, inside the caller's transaction."""
    for hook in hooks_named(name):
        hook(*arguments)
