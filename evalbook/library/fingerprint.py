"""A digest of what a function does: its code, and the code and values that it refers to.

It is the same in another process, file or notebook cell. Where in doubt it changes, since that only stops a
comparison from passing.
"""

import hashlib
import re
import site
import sys
import sysconfig
from annotationlib import Format, call_evaluate_function, get_annotations
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from types import CodeType, FunctionType, LazyImportType, MethodType, ModuleType, SimpleNamespace
from typing import Any, TypeAliasType
from uuid import uuid4

from evalbook.library.python_values import as_json

_INSTALLED = (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages())
_ADDRESS = re.compile(r" at 0x[0-9a-f]+")
_SETTING = (str, int, float, list, tuple, FunctionType)
_CLASS_BOOKKEEPING = (
    *("__module__", "__doc__", "__dict__", "__weakref__", "__firstlineno__", "__slotnames__"),
    *("__annotate_func__", "__annotations_cache__"),
)


def fingerprint(function: Callable[..., Any]) -> str:
    inner: Any = function
    while isinstance(inner, partial):
        inner = inner.func
    try:
        return _Walk(getattr(inner, "__module__", None) or "").digest(function)[:32]
    except RecursionError:
        return uuid4().hex


class _Walk:
    def __init__(self, module: str) -> None:
        self._package = module.partition(".")[0]
        # Each with its object, which keeps the id from being reused.
        self._known: dict[int, tuple[Any, str]] = {}

    def digest(self, value: Any) -> str:
        if value is None or type(value) in (str, bytes, int, float, bool):
            return ascii(value)
        if id(value) not in self._known:
            self._known[id(value)] = value, "itself"
            parts = [type(value).__name__, *map(self.digest, self._parts(value))]
            self._known[id(value)] = value, hashlib.sha256(ascii(parts).encode()).hexdigest()
        return self._known[id(value)][1]

    def _is_own(self, module: str | None) -> bool:
        """Other people's packages count by name only."""
        if (module or "").partition(".")[0] in (self._package, "__main__"):
            return True
        loaded = sys.modules.get(module or "")
        return loaded is None or not (getattr(loaded, "__file__", None) or _INSTALLED[0]).startswith(_INSTALLED)

    def _parts(self, value: Any) -> list[Any]:
        if isinstance(value, FunctionType):
            return self._function_parts(value)
        if isinstance(value, CodeType):
            names = (value.co_names, value.co_varnames, value.co_freevars)
            return [value.co_code, value.co_exceptiontable, value.co_consts, *names]
        if isinstance(value, MethodType):
            return [value.__func__, value.__self__]
        if isinstance(value, partial):
            return [value.func, value.args, value.keywords]
        if isinstance(value, ModuleType):
            return [value.__name__]
        if isinstance(value, type):
            return [value.__name__, value.__bases__, *(_class_parts(value) if self._is_own(value.__module__) else ())]
        if isinstance(value, TypeAliasType):
            return [call_evaluate_function(value.evaluate_value, Format.FORWARDREF)]
        if isinstance(value, set | frozenset):
            return sorted(map(self.digest, value))
        if isinstance(value, dict | frozendict | list | tuple | deque):
            return list(value.items() if isinstance(value, dict | frozendict) else value)
        return self._object_parts(value)

    def _object_parts(self, value: Any) -> list[Any]:
        if self._is_own(type(value).__module__) and type(value).__module__ != "builtins":
            return [type(value), object.__getstate__(value)]
        if isinstance(value, SimpleNamespace):
            return [vars(value)]
        if isinstance(value, re.Pattern):
            return [value.pattern, value.flags]
        # What a decorator, a property or a built-in method stands for.
        for name in ("__wrapped__", "fget", "func", "__self__"):
            if name in dir(value):
                return [getattr(value, "__name__", None), getattr(value, name)]
        try:
            return [as_json(value.to_dict() if hasattr(type(value), "to_dict") else value)]
        except Exception:  # Other people's objects may raise anything.
            # Its settings, but not its connections and caches.
            members = getattr(value, "__dict__", {}).items()
            settings = [item for item in members if item[0][0] != "_" and isinstance(item[1], _SETTING)]
            return [_ADDRESS.sub("", repr(value)), settings]

    def _function_parts(self, function: FunctionType) -> list[Any]:
        cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
        reached = {name: cell.cell_contents for name, cell in cells if cell != type(cell)()}
        if not self._is_own(function.__globals__.get("__name__")):
            wrapped = [value for value in reached.values() if isinstance(value, FunctionType)]
            return [function.__module__, function.__qualname__, getattr(function, "__wrapped__", None), wrapped]
        names = list(dict.fromkeys(_names_in(function.__code__)))
        reached |= _named(function.__globals__, names)
        modules = [value for value in reached.values() if isinstance(value, ModuleType)]
        # The list grows as `package.module.name` leads on.
        for module in modules:
            for name, member in _named(vars(module), names).items() if self._is_own(module.__name__) else ():
                reached[f"{module.__name__}.{name}"] = member
                if isinstance(member, ModuleType) and member not in modules:
                    modules.append(member)
        return [function.__code__, function.__defaults__, function.__kwdefaults__, vars(function), reached]


def _class_parts(own: type) -> list[Any]:
    """Annotations count, because a check may validate against them."""
    members = [item for item in vars(own).items() if item[0] not in _CLASS_BOOKKEEPING]
    return [members, get_annotations(own, format=Format.FORWARDREF)]


def _named(namespace: dict[str, Any], names: list[str]) -> dict[str, Any]:
    """A lazy import counts as what it imports, whether or not it has been used yet."""
    found = {name: namespace[name] for name in names if name in namespace}
    for name, value in found.items():
        if isinstance(value, LazyImportType):
            with suppress(ImportError):
                found[name] = value.resolve()
    return found


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)
