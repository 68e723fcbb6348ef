"""Publishing a suite from an uploaded suite file."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import PureWindowsPath

from evalbook.accounts.access import Actor
from evalbook.datasets.models import Dataset, DatasetVersion
from evalbook.datasets.publish import example_records, publish_dataset
from evalbook.datasets.read import get_dataset_version
from evalbook.files.read import read_table
from evalbook.files.table import Source
from evalbook.files.text import read_aligned
from evalbook.platform.database import db
from evalbook.rules.refusal import Refusal, invalid_field, suggest
from evalbook.rules.values import JsonObject
from evalbook.suites.file import MAX_SUITE_FILE_BYTES, read_suite_file
from evalbook.suites.models import Suite, SuiteVersion
from evalbook.suites.publish import create_suite, publish_version, require_publishable


def publish_suite_file(
    actor: Actor,
    file: Source | None,
    *,
    suite: Suite | None = None,
    dataset_id: int | None = None,
    data: Sequence[Source] = (),
) -> SuiteVersion:
    """Create a suite, or add a version to `suite`. `dataset_id` or `data` stands in for the file's dataset."""
    if file is None:
        raise invalid_field("file", "Choose a suite file.")
    if dataset_id and data:
        raise invalid_field("data", "Choose a stored dataset or upload a data file, not both.")
    definition = read_suite_file(file.stream.read(MAX_SUITE_FILE_BYTES + 1), file.name)
    require_publishable(actor, definition, suite)
    source, dataset = definition["dataset"], None
    if data:
        dataset = _import(actor, source or {}, definition["name"], data)
    elif dataset_id:
        dataset = get_dataset_version(actor, dataset_id)
    elif source:
        dataset = _stored(actor, source)
    definition["dataset"] = dataset and {"id": dataset.dataset_id, "version": dataset.number}
    try:
        return publish_version(actor, suite, definition) if suite else create_suite(actor, definition)
    except Refusal as refusal:
        if data and dataset:
            refusal.message += f" The data was saved as the dataset “{dataset.dataset.name}”."
        raise


def _stored(actor: Actor, source: JsonObject) -> DatasetVersion:
    if paths := [source["path"]] if "path" in source else list(source.get("files", {}).values()):
        problem = f"The suite file reads {' and '.join(paths)}. Upload that too, or choose a stored dataset."
        raise invalid_field("data", problem)
    dataset = db.session.scalar(actor.select(Dataset).filter_by(name=source["name"]))
    if dataset is None:
        names = db.session.scalars(actor.select(Dataset).with_only_columns(Dataset.name))
        raise invalid_field("dataset_id", f"There is no dataset “{source['name']}”. {suggest(source['name'], names)}")
    if source.get("version", 1) > dataset.latest_number:
        raise invalid_field("dataset_id", f"“{dataset.name}” has no version {source['version']}.")
    return get_dataset_version(actor, dataset.id, source.get("version"))


def _import(actor: Actor, source: JsonObject, suite_name: str, data: Sequence[Source]) -> DatasetVersion:
    files = {file.name: replace(file, sheet=source.get("sheet"), encoding=source.get("encoding")) for file in data}
    if "files" in source:
        # A browser sends a file's name without its folder.
        names = {field: PureWindowsPath(path).name for field, path in source["files"].items()}
        if len(set(names.values())) < len(set(source["files"].values())):
            raise invalid_field("data", "Two of the dataset's files have the same name. Rename one.")
        if absent := [name for name in names.values() if name not in files]:
            raise invalid_field("data", f"The suite file also reads {' and '.join(absent)}. Upload all together.")
        table = read_aligned({field: files[name] for field, name in names.items()})
    elif len(data) > 1:
        raise invalid_field("data", "This suite file reads one data file. Upload only that.")
    else:
        table = read_table(files[data[0].name])
    return publish_dataset(actor, source.get("name", suite_name), example_records(table, source.get("field_map", {})))
