"""What a run will send, worked out from its suite file and options before anything is stored."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from evalbook.client import Upload
from evalbook.files.table import Source, bad_file
from evalbook.rules.refusal import Refusal, invalid_field
from evalbook.rules.values import Json, JsonObject, excerpt


@dataclass
class FileSource:
    """Files by the part that each is sent as, and how to read them."""

    paths: dict[str, Path] = field(default_factory=dict)
    fields: JsonObject = field(default_factory=dict)
    sheet: str | None = None
    encoding: str | None = None

    @staticmethod
    def described_by(section: JsonObject, folder: Path) -> "FileSource":
        names = {"file": section["path"]} if "path" in section else section.get("files", {})
        paths = {part: folder / name for part, name in names.items()}
        return FileSource(paths, dict(section["field_map"]), section.get("sheet"), section.get("encoding"))

    def uploads(self) -> dict[str, Upload]:
        return {part: Upload.of(path) for part, path in self.paths.items()}

    def options(self) -> JsonObject:
        return {"fields": self.fields, "sheet": self.sheet, "encoding": self.encoding}

    @cached_property
    def columns(self) -> set[str]:
        from evalbook.files.read import read_table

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


@dataclass
class Plan:
    suite_name: str
    # The suite as the API takes it, less its dataset. None to run the stored suite.
    definition: JsonObject | None = None
    dataset_name: str | None = None
    dataset_version: int | None = None
    dataset: FileSource | None = None
    outputs: FileSource | None = None

    def paths(self) -> list[Path]:
        return [path for source in (self.dataset, self.outputs) if source for path in source.paths.values()]


def plan_from_file(path: Path) -> Plan:
    from evalbook.suites.file import MAX_SUITE_FILE_BYTES, read_suite_file

    try:
        with path.open("rb") as file:
            definition = read_suite_file(file.read(MAX_SUITE_FILE_BYTES + 1), str(path))
    except OSError as error:
        raise bad_file(str(path), str(error.strerror)) from None
    dataset, outputs = definition.pop("dataset"), definition.pop("outputs")
    plan = Plan(definition["name"], definition, outputs=outputs and FileSource.described_by(outputs, path.parent))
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
    if file:
        plan.outputs = plan.outputs or FileSource()
        plan.outputs.paths = {"file": file}
    if plan.outputs and not plan.outputs.paths:
        raise Refusal("NO_OUTPUTS", "The suite file's `outputs` has no path. Add one, or give --outputs FILE.")
    if column is not None:
        source = plan.outputs or plan.dataset
        if source is None:
            raise Refusal("NO_OUTPUTS", "--output-field names a column of a file. Give --outputs FILE too.")
        source.fields["output"] = column
    for path in plan.paths():
        Upload.of(path)
    if plan.outputs and plan.dataset:
        _share_columns(plan.outputs, plan.dataset)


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
