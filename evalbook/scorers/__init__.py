"""Scorers and the checks that apply them. Importing this package registers every scorer."""

from importlib import import_module
from pkgutil import iter_modules

from evalbook.scorers import builtin

for _module in iter_modules(builtin.__path__):
    import_module(f"{builtin.__name__}.{_module.name}")
