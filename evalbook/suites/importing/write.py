"""Writing a conversion as a suite file. Nothing that exists is overwritten."""

import os
from pathlib import Path
from textwrap import indent, wrap

from evalbook.files.table import Source
from evalbook.rules.refusal import Refusal
from evalbook.rules.values import JsonObject, encode, visible
from evalbook.suites.file import read_suite_file, write_yaml
from evalbook.suites.importing.conversion import Conversion
from evalbook.suites.json_schema import suite_file_schema_text

SCHEMA_FILE = "evalbook.schema.json"
_NO_OUTPUTS = """
# There are no outputs to score yet. Give `evalbook run` --outputs FILE, or use one of these:
# outputs: {path: outputs.jsonl}
# target: {url: 'http://localhost:8000/answer'}
# target: {python: 'my_module:answer'}
#
# Or compare prompts on any OpenAI-compatible server. The first is the baseline.
# models:
#   small: {base_url: 'https://llm.example.com/v1', model: small-1, api_key_env: LLM_API_KEY}
# variants:
#   - {name: old, model: small, messages: [{role: user, content: '{{ input }}'}]}
#   - {name: new, model: small, messages: [{role: user, content: 'Think first. {{ input }}'}]}
"""


def require_absent(path: Path) -> None:
    if os.path.lexists(path):
        raise Refusal("FILE_EXISTS", f"{path} exists, and is left as it is. Choose another suite file with --to.")


def write_conversion(conversion: Conversion, source: Source, original: Path, suite_file: Path, name: str) -> list[Path]:
    """Returns the files that were written."""
    dataset: JsonObject
    examples_file = suite_file.with_suffix(".examples.jsonl")
    if conversion.fields is None:
        require_absent(examples_file)
        dataset = {"path": examples_file.name}
    else:
        path = Path(os.path.relpath(original.parent.resolve() / original.name, suite_file.parent.resolve())).as_posix()
        options = {"sheet": source.sheet, "encoding": source.encoding, "fields": conversion.fields}
        dataset = {"path": path} | {key: value for key, value in options.items() if value}
    text = _suite_text(conversion, name, dataset)
    read_suite_file(text, suite_file.name)

    suite_file.parent.mkdir(parents=True, exist_ok=True)
    contents = {suite_file: [text]}
    if conversion.fields is None:
        # Columns are told from the first rows, so every row has each.
        blank = {"output": None} if conversion.outputs else {}
        contents[examples_file] = [f"{encode(blank | example)}\n" for _, example in conversion.records().rows]
    if not os.path.lexists(schema_file := suite_file.with_name(SCHEMA_FILE)):
        contents[schema_file] = [suite_file_schema_text()]
    for written, lines in contents.items():
        with written.open("x", encoding="utf-8") as file:
            file.writelines(lines)
    return list(contents)


def _suite_text(conversion: Conversion, name: str, dataset: JsonObject) -> str:
    parts = [f"# yaml-language-server: $schema={SCHEMA_FILE}\n", write_yaml({"name": name, "dataset": dataset})]
    parts.append("# Every example must pass each check. To allow for some that fail, add min_pass_rate: 0.9 to it.\n")
    parts.append("checks:\n")
    for check in conversion.checks:
        summary = "".join(character if character.isprintable() else " " for character in visible(check.summary))
        parts += [f"  # {line}\n" for line in wrap(summary, 110)]
        parts.append(indent(write_yaml([check.definition]), "  "))
    if conversion.run:
        return "".join([*parts, "\n", write_yaml(conversion.run)])
    return "".join(parts) + ("" if conversion.outputs else _NO_OUTPUTS)
