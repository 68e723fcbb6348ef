"""Suite files: YAML in and out."""

import re
from collections.abc import Hashable
from pathlib import PurePath
from typing import Any

import yaml
from marshmallow import ValidationError, fields, validates_schema

from evalbook.files.fields import EXAMPLE_FIELDS, FieldMapField
from evalbook.rules.refusal import Refusal
from evalbook.rules.validation import Name, Whole, load
from evalbook.rules.values import JsonObject
from evalbook.suites.models import DEFAULT_GATE_EXPIRY_DAYS, SuiteVersion
from evalbook.suites.run_schemas import FileReference, RunSchema
from evalbook.suites.schemas import SuiteSchema

MAX_SUITE_FILE_BYTES = 1_000_000
_DATA_FILES = (".csv", ".tsv", ".xlsx", ".jsonl")
_MOST_VALUES = 200_000
_MOST_CHARACTERS = 20_000_000
_SOUGHT = ("value", "pattern", "rubric")


class DatasetSource(FileReference):
    """A file, line-aligned files, or with neither a dataset that is already stored under `name`."""

    files = fields.Dict(keys=Name(), values=Name(max_length=4_000))
    name = Name()
    version = Whole()
    field_map = FieldMapField(EXAMPLE_FIELDS, data_key="fields", load_default=dict)

    @validates_schema
    def _one_source(self, source: JsonObject, **_: Any) -> None:
        if "path" in source and "files" in source:
            raise ValidationError("Give path or files, not both.")
        if not source.keys() & {"path", "files", "name"}:
            raise ValidationError("Give a path, files, or the name of a stored dataset.")


class SuiteFileSchema(RunSchema, SuiteSchema):
    dataset = fields.Nested(DatasetSource, load_default=None)


def _unquoted(node: yaml.Node) -> list[yaml.ScalarNode]:
    items = node.value if isinstance(node, yaml.SequenceNode) else [node]
    return [item for item in items if isinstance(item, yaml.ScalarNode) and not item.style]


def _require_uncut(node: yaml.Node) -> None:
    """YAML reads `Order #12` as “Order” and `#ff0000` as nothing, which would ask less of an output."""
    for item in _unquoted(node):
        end = item.end_mark
        if re.compile(r" +#\w").match(end.buffer or "", end.pointer or 0):
            problem = "# starts a comment here. Put the text in quotes, or a space after the # of a comment"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=end)


def _require_as_typed(node: yaml.Node) -> None:
    """As a number, `3.10` would select the examples of 3.1 and leave out its own."""
    for item in _unquoted(node):
        if re.fullmatch(r"\d+\.\d+0", item.value):
            problem = f"{item.value} would be read as {float(item.value)}. Put it in quotes, or write that"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=item.start_mark)


class _Loader(yaml.SafeLoader):
    """Reads plain values as JSON would, so `no`, `007`, `1:30` and dates stay the text that was typed."""

    yaml_implicit_resolvers = {}  # noqa: RUF012

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        seen = set()
        for key, value in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value != "<<":
                if key.value in seen:
                    raise yaml.MarkedYAMLError(problem=f"“{key.value}” is there twice", problem_mark=key.start_mark)
                seen.add(key.value)
                key.tag = "tag:yaml.org,2002:str"
                if key.value in _SOUGHT:
                    _require_uncut(value)
                elif key.value == "where" and isinstance(value, yaml.MappingNode):
                    for _, wanted in value.value:
                        _require_as_typed(wanted)
        return super().construct_mapping(node, deep)

    def compose_scalar_node(self, anchor: Any) -> yaml.ScalarNode:
        node = super().compose_scalar_node(anchor)
        if node.style == '"':
            # JSON escapes an emoji as two halves, which PyYAML leaves apart.
            node.value = node.value.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
        return node


class _Dumper(yaml.SafeDumper):
    """Quotes whatever either this loader or a YAML 1.1 reader would take for something else."""

    def ignore_aliases(self, data: Any) -> bool:
        return True


def _represent_text(dumper: yaml.SafeDumper, text: str) -> yaml.ScalarNode:
    # Outside double quotes, YAML folds characters such as U+0085 into spaces.
    style = '"' if not text.replace("\n", "").isprintable() else "|" if "\n" in text else None
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(str, _represent_text)

for _tag, _pattern in {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"-?(0|[1-9][0-9]*)",
    "float": r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?",
    "merge": r"<<",
}.items():
    for _side in (_Loader, _Dumper):
        _side.add_implicit_resolver(f"tag:yaml.org,2002:{_tag}", re.compile(f"(?:{_pattern})$"), None)


def parse_yaml(content: bytes | str, name: str, *, most_bytes: int = MAX_SUITE_FILE_BYTES) -> Any:
    if len(content) > most_bytes:
        raise Refusal("TOO_LARGE", f"{name} is larger than {most_bytes:,} bytes.", status=413)
    try:
        document = _plain(yaml.load(content, _Loader), iter(range(max(_MOST_VALUES, len(content) // 5))))
        if _characters(document) > _MOST_CHARACTERS:
            raise ValueError(f"with its aliases written out, it has over {_MOST_CHARACTERS:,} characters")
        return document
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise Refusal("BAD_FILE", f"{name}{line}: {_explain(error)}.{_pasted(content)}") from None
    except yaml.YAMLError:
        raise Refusal(
            "BAD_FILE", f"{name} is not UTF-8 text, or holds a control character. Save it as UTF-8."
        ) from None
    except KeyError, AttributeError, IndexError:
        raise Refusal("BAD_FILE", f"{name} has a value that does not fit its !! tag.") from None
    except (RecursionError, ValueError) as error:
        raise Refusal("BAD_FILE", f"{name} cannot be read: {error}.") from None


def _characters(value: Any) -> int:
    if isinstance(value, dict | list):
        return sum(map(_characters, [*value, *value.values()] if isinstance(value, dict) else value))
    return len(value) if isinstance(value, str) else 1


def _explain(error: yaml.MarkedYAMLError) -> str:
    problem = error.problem or "this is not YAML"
    if "'\\t'" in problem:
        return "YAML does not allow a tab here. Use spaces"
    if "escape" in problem:
        return f"{problem}. Put text with a backslash in single quotes"
    if problem.startswith("mapping values"):
        return f"{problem}. Check the indentation, and put text with a colon in quotes"
    return f"{error.context}, {problem}" if error.context else problem


def _pasted(content: bytes | str) -> str:
    """What copying from a web page or a chat leaves behind, and YAML trips over a line or more later."""
    text = content if isinstance(content, str) else content.decode(errors="replace")
    if found := re.search(r"^(```)|(?:^ *|^ *(?:- )?\w+:)\u00a0", text, re.MULTILINE):
        line = text.count("\n", 0, found.end()) + 1
        return f" Line {line} has {'a Markdown code fence' if found[1] else 'a no-break space, not a plain one'}."
    return ""


def _plain(value: Any, allowance: Any) -> Any:
    """A copy made of JSON values only. Counting them stops anchors that multiply without end."""
    if next(allowance, None) is None:
        raise ValueError("with its aliases written out, it has too many values")
    if isinstance(value, dict):
        return {str(key): _plain(inner, allowance) for key, inner in value.items()}
    if isinstance(value, list):
        return [_plain(inner, allowance) for inner in value]
    if not isinstance(value, str | int | float | None):
        raise ValueError(f"a {type(value).__name__} is not a JSON value")
    return value


def read_suite_file(content: bytes | str, name: str) -> JsonObject:
    """Only the suite. What the file says about running it is checked and left out."""
    return read_suite_and_run(content, name)[0]


def read_suite_and_run(content: bytes | str, name: str) -> tuple[JsonObject, JsonObject]:
    if PurePath(name).suffix.lower() in _DATA_FILES:
        raise Refusal("BAD_FILE", f"{name} is data, not a suite file. `evalbook init FILE` writes one for it.")
    parsed = parse_yaml(content, name)
    if parsed is None:
        raise Refusal("BAD_FILE", f"{name} is empty.")
    if isinstance(parsed, dict) and "checks" not in parsed and parsed.keys() & {"tests", "prompts", "providers"}:
        raise Refusal("BAD_FILE", f"{name} is promptfoo's config. `evalbook import FILE` makes a suite file of it.")
    try:
        definition: JsonObject = load(SuiteFileSchema(), parsed)
    except Refusal as refusal:
        raise Refusal(refusal.code, f"{name}: {refusal.message}", fields=refusal.fields) from None
    run = {key: definition.pop(key) for key in RunSchema().fields}
    return definition, run


def write_yaml(value: Any) -> str:
    return yaml.dump(value, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=100)


def write_suite_file(version: SuiteVersion, more: JsonObject | None = None) -> str:
    """A file that reads back as this version. It names the stored dataset, unless `more` has another."""
    definition, dataset = version.definition, version.dataset_version
    document = {"name": definition["name"], "modes": definition["modes"]}
    if dataset:
        document["dataset"] = {"name": dataset.dataset.name, "version": dataset.number}
    if definition["gate_expiry_days"] != DEFAULT_GATE_EXPIRY_DAYS:
        document["gate_expiry_days"] = definition["gate_expiry_days"]
    return write_yaml(document | {"checks": definition["checks"]} | (more or {}))
