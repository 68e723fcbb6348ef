"""What a run will send, worked out from its suite file and options before anything is stored."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from evalbook.client import Upload
from evalbook.client.shapes import Example
from evalbook.files.table import Source, bad_file
from evalbook.rules.refusal import Refusal, invalid_field
from evalbook.rules.values import Json, JsonObject, excerpt
lazy from evalbook.files.read import read_table
lazy from evalbook.library.environment import filled_url
lazy from evalbook.library.own_targets import OwnFunction, import_function
lazy from evalbook.suites.file import MAX_SUITE_FILE_BYTES, read_suite_and_run


@dataclass
class FileSource:
    """Files by the part that each is sent as, and how to read them."""

    paths: dict[str, Path] = field(default_factory=dict)
    fields: JsonObject = field(default_factory=dict)
    sheet: str | None = None
    encoding: str | None = None

    @staticmethod
    def described_by(section: JsonObject, folder: Path) -> FileSource:
        names = {"file": section["path"]} if "path" in section else section.get("files", {})
        paths = {part: folder / name for part, name in names.items()}
        return FileSource(paths, dict(section["field_map"]), section.get("sheet"), section.get("encoding"))

    def uploads(self) -> dict[str, Upload]:
        return {part: Upload.of(path) for part, path in self.paths.items()}

    def options(self) -> JsonObject:
        return {"fields": self.fields, "sheet": self.sheet, "encoding": self.encoding}

    @cached_property
    def columns(self) -> set[str]:
        if "file" not in self.paths:
            return set(self.paths)
        with self.paths["file"].open("rb") as file:
            table = read_table(Source(self.paths["file"].name, file, self.sheet, self.encoding))
            return {column.casefold() for column in table.columns}

    def can_take(self, name: str, column: Json) -> bool:
        """Whether the field is still unmapped, and the file has this column or the root of this dotted path."""
        if name in self.fields or not isinstance(column, str):
            return False
        return not self.columns.isdisjoint([column.casefold(), column.casefold().partition(".")[0]])


# A dataclass evaluates its annotations, and an alias keeps that from setting off the import.
type _Function = OwnFunction


@dataclass
class Variant:
    """Where outputs come from: a file, a target or, with neither, the dataset."""

    name: str
    outputs: FileSource | None = None
    # As a suite file has it, with `${env:NAME}` still in place.
    target: JsonObject | None = None
    # What a `python` target names, or what `evaluate` was given.
    function: _Function | None = None
    # Its place in the suite file, for messages.
    field: str = "target"
    # All the dataset's, for a run that is never resumed. They are quicker to get than the waiting cases.
    examples: Iterable[Example] | None = None

    def identity(self) -> Json:
        """What changes when this is no longer the same source."""
        if self.outputs:
            facts = self.outputs.paths["file"].stat()
            return [self.name, self.outputs.options(), facts.st_size, facts.st_mtime_ns]
        if self.target and "url" in self.target:
            return [self.name, self.target, filled_url(self.target["url"], f"{self.field}.url").partition("?")[0]]
        return [self.name, self.target]


@dataclass
class Plan:
    suite_name: str
    # The suite as the API takes it, less its dataset. None to run the stored suite.
    definition: JsonObject | None = None
    dataset_name: str | None = None
    dataset_version: int | None = None
    dataset: FileSource | None = None
    outputs: FileSource | None = None
    # Instead of `outputs`. A suite file's `target` is one variant.
    variants: list[Variant] = field(default_factory=list)
    models: dict[str, JsonObject] = field(default_factory=dict)
    repeats: int | None = None
    budget_usd: float | None = None
    # An evaluation's id, `label:NAME`, or a bundle.
    baseline: int | str | Path | None = None

    def output_files(self) -> list[FileSource]:
        return [source for source in (self.outputs, *(variant.outputs for variant in self.variants)) if source]

    def paths(self) -> list[Path]:
        return [path for source in (self.dataset, *self.output_files()) if source for path in source.paths.values()]


def plan_from_file(path: Path) -> Plan:
    try:
        with path.open("rb") as file:
            definition, run = read_suite_and_run(file.read(MAX_SUITE_FILE_BYTES + 1), str(path))
    except OSError as error:
        raise bad_file(str(path), str(error.strerror)) from None
    dataset, outputs = definition.pop("dataset"), run["outputs"]
    plan = Plan(definition["name"], definition, outputs=outputs and FileSource.described_by(outputs, path.parent))
    plan.models, plan.repeats, plan.budget_usd = run["models"], run["repeats"], run["budget_usd"]
    if target := run["target"]:
        plan.variants = [Variant(target.get("model", plan.suite_name), target=target)]
    for number, variant in enumerate(run["variants"] or ()):
        source = (
            FileSource.described_by(variant["outputs"], path.parent) if "path" in variant.get("outputs", ()) else None
        )
        plan.variants.append(Variant(variant["name"], source, variant.get("target"), field=f"variants.{number}"))
    if dataset:
        plan.dataset_name, plan.dataset_version = dataset.get("name", plan.suite_name), dataset.get("version")
        source = FileSource.described_by(dataset, path.parent)
        if source.paths and plan.dataset_version:
            raise invalid_field("dataset.version", "This chooses among stored versions, so it cannot go with a file.")
        if not source.paths and source != FileSource():
            raise invalid_field("dataset", "fields, sheet and encoding say how to read a file, and there is no path.")
        plan.dataset = source if source.paths else None
    return plan


def choose_outputs(plan: Plan, file: Path | None, column: str | None) -> None:
    """Apply --outputs and --output-field, and make sure that every file can be read."""
    if len(plan.variants) > 1 and (file or column is not None):
        raise invalid_field("variants", "Each has outputs of its own, so --outputs and --output-field do not apply.")
    if file:
        plan.outputs, plan.variants = plan.outputs or FileSource(), []
        plan.outputs.paths = {"file": file}
    elif plan.variants:
        plan.outputs = None
    if plan.outputs and not plan.outputs.paths:
        raise Refusal("NO_OUTPUTS", "The suite file's `outputs` has no path. Add one, or give --outputs FILE.")
    if column is not None:
        source = plan.outputs or plan.dataset
        if source is None or plan.variants:
            raise Refusal("NO_OUTPUTS", "--output-field names a column of a file. Give --outputs FILE too.")
        source.fields["output"] = column
    for path in plan.paths():
        Upload.of(path)
    if plan.dataset:
        for outputs in plan.output_files():
            _share_columns(outputs, plan.dataset)


def import_functions(plan: Plan, folder: Path) -> None:
    """This runs the user's code, so it comes after all that can be refused without."""
    for variant in plan.variants:
        if variant.target and "python" in variant.target:
            function = import_function(variant.target["python"], folder, f"{variant.field}.python")
            variant.function = OwnFunction(function, variant.target["concurrency"])


def read_baseline(given: str) -> int | str | Path:
    """An evaluation's id, `label:NAME`, or else the path of a bundle."""
    if not given.strip():
        raise invalid_field("--baseline", "This is empty. Give a bundle, an evaluation's id or label:NAME.")
    if given.isascii() and given.isdecimal() and len(given) < 20:
        return int(given)
    return given if given.startswith("label:") else Path(given)


def _share_columns(outputs: FileSource, dataset: FileSource) -> None:
    """A column that is named for one file serves the other too, so that order never decides where ids could."""
    for name in ("id", "repeat", "output"):
        column = dataset.fields.get(name)
        # Ids must come from the same column on both sides, whatever else the file has.
        if outputs.can_take(name, column) and (name == "id" or name not in outputs.columns):
            outputs.fields[name] = column
    if dataset.can_take("id", outputs.fields.get("id")) and "id" not in dataset.columns:
        dataset.fields["id"] = outputs.fields["id"]


def commit_subject(repository: str | None, commit: str | None, base_commit: str | None) -> list[str]:
    """What the three options say, as --subject would say it."""
    if repository is None and commit is None and base_commit is None:
        return []
    for option, value in (("--repository", repository), ("--commit", commit)):
        if not (value and value.strip()):
            raise invalid_field(option, "Checking a commit takes both --repository and --commit, with neither empty.")
    if base_commit is not None and not base_commit.strip():
        raise invalid_field("--base-commit", "This is empty. Give the base's full hash, or leave the option out.")
    hashes = {"commit_sha": commit, "base_commit_sha": base_commit}
    pairs = [f"{name}={sha.strip().lower()}" for name, sha in hashes.items() if sha]
    return ["kind=repository_change", f"repository_full_name={repository}", *pairs]


def read_subject(pairs: tuple[str, ...]) -> dict[str, str]:
    subject: dict[str, str] = {}
    for pair in pairs:
        key, _, value = pair.partition("=")
        # An empty value is usually an unset variable, and would make every release the same subject.
        if not key or not value:
            raise invalid_field("--subject", f"Write KEY=VALUE with neither empty, not {excerpt(pair)}.")
        if subject.setdefault(key, value) != value:
            raise invalid_field("--subject", f"{excerpt(key)} is given two values.")
    return subject
