"""Prompt and body templates: a part of Jinja that does bounded work. Data is never rendered."""

import time
from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from functools import lru_cache
from typing import Any

from jinja2 import StrictUndefined, Template, TemplateSyntaxError, Undefined, UndefinedError, meta, nodes
from jinja2.runtime import LoopContext
from jinja2.sandbox import SandboxedEnvironment
from marshmallow import ValidationError

from evalbook.rules.limits import MAX_CELL_CHARACTERS, MAX_TEMPLATE_CHARACTERS
from evalbook.rules.refusal import suggest
from evalbook.rules.values import Json, JsonObject, as_text, decode, encode
from evalbook.scorers.base import Sample

NAMES = ("input", "metadata", "example_id", "repeat")
_MOST_SECONDS = 1.0
_FILTERS = ("default", "first", "items", "last", "length", "lower", "trim", "upper")
_TESTS = ("defined", "undefined", "none", "string", "number", "mapping", "sequence")
_SYNTAX = (
    *(nodes.Output, nodes.TemplateData, nodes.Name, nodes.Const, nodes.List, nodes.Tuple, nodes.Keyword),
    *(nodes.Getattr, nodes.Getitem, nodes.Slice, nodes.Neg, nodes.Filter, nodes.Test, nodes.If, nodes.For),
    *(nodes.CondExpr, nodes.Compare, nodes.Operand, nodes.And, nodes.Or, nodes.Not),
)
_give_up_at: ContextVar[float] = ContextVar("give_up_at")


class Unrenderable(Exception):
    """The template does not fit this example."""

    def __init__(self, cause: Exception) -> None:
        text = str(cause)[:400]
        super().__init__(f"The template cannot be filled in: {text}{'' if text[-1:] in '.?' else '.'}")
        self.is_too_much = isinstance(cause, TimeoutError)


def variables_of(sample: Sample, example_id: str, repeat: int) -> JsonObject:
    """All that a template can see. The expected value is not among it."""
    return {"input": sample.input, "metadata": sample.metadata, "example_id": example_id, "repeat": repeat}


def _in_time(items: Iterable[Any]) -> Iterator[Any]:
    for item in items:
        if time.thread_time() > _give_up_at.get():
            raise TimeoutError(f"it takes more than {_MOST_SECONDS:g} s")
        yield item


def _join(items: Iterable[Any], separator: str = "") -> str:
    texts, size = [], 0
    for item in _in_time(items):
        texts.append(_text(item))
        if (size := size + len(texts[-1]) + len(separator)) > MAX_CELL_CHARACTERS:
            raise ValueError(f"the result is longer than {MAX_CELL_CHARACTERS:,} characters")
    return separator.join(texts)


def _text(value: Any) -> str:
    return str(value) if isinstance(value, Undefined) else as_text(value)


def _to_json(value: Any) -> str:
    return _join([value if isinstance(value, Undefined) else encode(value)])


class _DataOnly(SandboxedEnvironment):
    """`input.items` is the field called items: no attribute of a Python object can be reached."""

    def getitem(self, obj: Any, argument: Any) -> Any:
        if isinstance(obj, LoopContext) and argument in ("index", "index0", "first", "last", "length"):
            return getattr(obj, argument)
        try:
            return obj[argument]
        except LookupError, TypeError:
            advice = suggest(str(argument), obj) if isinstance(obj, dict) else "The value is not an object."
            return self.undefined(f"there is no field “{argument}”. {advice}")

    def getattr(self, obj: Any, attribute: str) -> Any:
        return self.getitem(obj, attribute)


_jinja = _DataOnly(undefined=StrictUndefined, keep_trailing_newline=True, finalize=_text, optimized=False)
_jinja.globals.clear()
_jinja.filters = {name: _jinja.filters[name] for name in _FILTERS} | {"join": _join, "tojson": _to_json}
_jinja.filters["in_time"] = _in_time
_jinja.tests = {name: _jinja.tests[name] for name in _TESTS}


def _require_simple(tree: nodes.Template) -> None:
    for node in tree.find_all(nodes.Node):
        if not isinstance(node, _SYNTAX) or getattr(node, "recursive", False):
            raise ValidationError(f"Line {node.lineno}: a template may only use values, filters, if and for.")
        if isinstance(node, nodes.Const) and node.value == float("inf"):
            raise ValidationError(f"Line {node.lineno}: this number is too large.")
        known = _jinja.filters if isinstance(node, nodes.Filter) else _jinja.tests
        if isinstance(node, nodes.Filter | nodes.Test) and node.name not in known:
            raise ValidationError(f"Line {node.lineno}: there is no “{node.name}”. {suggest(node.name, known)}")
    for name in sorted(meta.find_undeclared_variables(tree) - set(NAMES)):
        if name == "expected":
            raise ValidationError("A template cannot use the expected value: that would give the answer away.")
        raise ValidationError(f"There is no “{name}”. {suggest(name, NAMES)} A field is written input.{name}.")


@lru_cache(maxsize=512)
def _compile(source: str, keep_type: bool) -> tuple[Template, bool]:
    """The template, and whether it writes JSON because it is one value whose type is to be kept."""
    if len(source) > MAX_TEMPLATE_CHARACTERS:
        raise ValidationError(f"A template may have at most {MAX_TEMPLATE_CHARACTERS:,} characters.")
    try:
        tree = _jinja.parse(source)
        _require_simple(tree)
        for loop in list(tree.find_all(nodes.For)):
            loop.iter = nodes.Filter(loop.iter, "in_time", [], [], None, None, lineno=loop.lineno)
        parts = tree.body[0].nodes if len(tree.body) == 1 and isinstance(tree.body[0], nodes.Output) else []
        if is_value := keep_type and len(parts) == 1 and not isinstance(parts[0], nodes.TemplateData):
            parts[0] = nodes.Filter(parts[0], "tojson", [], [], None, None, lineno=1)
        return _jinja.from_string(tree.set_environment(_jinja)), is_value  # type: ignore[arg-type]
    except TemplateSyntaxError as error:
        raise ValidationError(f"Line {error.lineno}: {error.message}") from None
    except RecursionError, SyntaxError:
        raise ValidationError("This template is nested too deeply.") from None


def valid_template(template: Json) -> None:
    """A validator for a text, or for a JSON value whose texts are templates."""
    if isinstance(template, str):
        _compile(template, True)
    elif isinstance(template, dict | list):
        for inner in template.values() if isinstance(template, dict) else template:
            valid_template(inner)


def render_text(source: str, variables: JsonObject, *, keep_type: bool = False) -> Json:
    template, is_value = _compile(source, keep_type)
    _give_up_at.set(time.thread_time() + _MOST_SECONDS)
    try:
        text = _join(template.generate(variables))
    except (UndefinedError, ValueError, TypeError, LookupError, AttributeError, TimeoutError) as error:
        raise Unrenderable(error) from None
    return decode(text) if is_value else text


def render_value(template: Json, variables: JsonObject) -> Json:
    """A text that is just `{{ value }}` becomes that value, of whatever type."""
    if isinstance(template, dict):
        return {name: render_value(inner, variables) for name, inner in template.items()}
    if isinstance(template, list):
        return [render_value(inner, variables) for inner in template]
    return render_text(template, variables, keep_type=True) if isinstance(template, str) else template
