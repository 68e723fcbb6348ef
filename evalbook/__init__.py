"""Evaluate AI outputs and code changes, and gate releases on the result."""

from importlib import import_module

__version__ = "0.1.0"
__all__ = ["Refusal", "Result", "evaluate"]

# Imported on first use, so that `import evalbook` and every command start quickly. Types are in __init__.pyi.
_MODULES = {"evaluate": "library.evaluate", "Result": "library.result", "Refusal": "rules.refusal"}


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return sorted([*globals(), *_MODULES])
