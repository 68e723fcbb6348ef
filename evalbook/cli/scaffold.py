"""What `init` and `import` share: each turns a file into a suite file, and says what it did."""

import shlex
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from evalbook.library.text import one_line
lazy from evalbook.files.fields import EXAMPLE_FIELDS
lazy from evalbook.files.table import Source
lazy from evalbook.rules.refusal import Refusal, invalid_field, suggest
lazy from evalbook.suites.importing.convert import convert
lazy from evalbook.suites.importing.write import require_absent, write_conversion

_OPTIONS = (
    click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path)),
    click.option(
        "--to",
        type=click.Path(path_type=Path),
        default="suite.yaml",
        metavar="SUITE.yaml",
        show_default=True,
        help="The suite file to write.",
    ),
    click.option("--name", metavar="NAME", help="The suite's name.  [default: from the file's]"),
    click.option(
        "--field", "pairs", multiple=True, metavar="FIELD=COLUMN", help="Such as expected=gold, instead of a guess."
    ),
    click.option("--sheet", metavar="NAME", help="The workbook's sheet."),
    click.option("--encoding", metavar="NAME", help="Such as cp1252.  [default: UTF-8]"),
)
# These say nothing about what is tested, and two suites of one name would share a history.
_STOCK_NAMES = ("test", "tests", "data", "dataset", "samples", "promptfooconfig")


def scaffold_options(command: Callable[..., None]) -> Any:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def scaffold(
    file: Path,
    to: Path,
    name: str | None,
    pairs: tuple[str, ...],
    sheet: str | None,
    encoding: str | None,
    judge_model: str | None = None,
) -> None:
    require_absent(to)
    with file.open("rb") as stream:
        source = Source(file.name, stream, sheet, encoding)
        try:
            conversion = convert(source, fields=_fields(pairs), judge_model=judge_model, folder=file.parent)
        except Refusal as refusal:
            if refusal.code == "UNKNOWN_COLUMN":
                refusal.message += " Name a column with --field input=COLUMN."
            raise
        written = write_conversion(conversion, source, file, to, name or _name_of(file))

    lines = [f"Read {_examples(conversion.examples)} from {file}."]
    lines += [f"  {field}: {_columns(column)}" for field, column in (conversion.fields or {}).items()]
    lines += ["", "Checks:"]
    lines += [f"  {check.id} ({_examples(check.examples)}): {check.summary}" for check in conversion.checks]
    lines += ["", *(f"Note: {note}" for note in conversion.notes), f"Wrote {', '.join(map(str, written))}."]
    run = f"evalbook run {shlex.quote(str(to))}"
    if conversion.outputs or conversion.run:
        for model in conversion.run.get("models", {}).values():
            key = f", with the key in {model['api_key_env']}" if "api_key_env" in model else ""
            lines.append(f"It will call {model['model']} at {model['base_url']}{key}.")
        lines.append(f"Next: {run}")
    else:
        if conversion.fields is not None:
            lines.append(f"No column was taken as the output. If one was missed, delete {to} and name it, such as:")
            lines.append(f"  evalbook init {shlex.quote(str(file))} --field output=COLUMN --field expected=COLUMN")
        lines.append(f"To get outputs, add a target to {to}, or score a file of them:")
        lines.append(f"  {run} --outputs FILE")
    for line in lines:
        click.echo(one_line(line, 1_000))


def _columns(column: str | list[str] | None) -> str:
    return ", ".join(column) if isinstance(column, list) else column or "none"


def _examples(count: int) -> str:
    return f"{count:,} example{'s' * (count != 1)}"


def _name_of(file: Path) -> str:
    folder = file.resolve().parent.name if file.stem.lower() in _STOCK_NAMES else ""
    return one_line(f"{folder} {file.stem}".strip(), 150)


def _fields(pairs: tuple[str, ...]) -> dict[str, str | None]:
    fields = {}
    for field, equals, column in (pair.partition("=") for pair in pairs):
        if not equals or field not in EXAMPLE_FIELDS:
            raise invalid_field("--field", f"Write FIELD=COLUMN. {suggest(field, EXAMPLE_FIELDS)}")
        fields[field] = column or None
    return fields
