"""Finding dataset versions and reading their examples."""

from collections.abc import Iterator, Sequence
from typing import Any

from sqlalchemy import Row, Select, or_, select
from sqlalchemy.orm import contains_eager

from evalbook.accounts.access import Actor
from evalbook.datasets.models import Dataset, DatasetVersion, Example, ExampleOutput
from evalbook.platform.bulk import fetch_rows, stream_rows
from evalbook.platform.database import db
from evalbook.platform.paging import Page, page_of
from evalbook.rules.refusal import not_found
from evalbook.rules.values import JsonObject, decode, encode

EXAMPLE_VALUES = (Example.input_json, Example.expected_json, Example.metadata_json, Example.checks_json)
# What one request looks through before it hands back what it has.
MOST_SEARCHED_EXAMPLES = 20_000


def get_dataset_version(actor: Actor, dataset_id: int, number: int | None = None) -> DatasetVersion:
    """With no number, the latest."""
    dataset = actor.get(Dataset, dataset_id)
    query = select(DatasetVersion).filter_by(dataset_id=dataset.id, number=number or dataset.latest_number)
    version = db.session.scalar(query)
    if version is None:
        raise not_found("dataset version")
    return version


def page_datasets(
    actor: Actor, *, name: str | None = None, after: int | None = None, limit: int = 50, newest_first: bool = False
) -> Page[DatasetVersion]:
    """Each dataset as its latest version."""
    query = actor.select(DatasetVersion).join(Dataset).where(DatasetVersion.number == Dataset.latest_number)
    query = query.options(contains_eager(DatasetVersion.dataset))
    key: Any = DatasetVersion.dataset_id
    named = query.where(Dataset.name == name) if name else query
    return page_of(named, key, after=after, limit=limit, newest_first=newest_first)


def page_versions(dataset: Dataset, *, after: int | None = None, limit: int = 50) -> Page[DatasetVersion]:
    key: Any = DatasetVersion.number
    query = select(DatasetVersion).filter_by(dataset_id=dataset.id)
    return page_of(query, key, after=after, limit=limit, newest_first=True)


def select_examples(version_id: int) -> Select[*tuple[Any, ...]]:
    """Rows of position, key and EXAMPLE_VALUES."""
    return select(Example.position, Example.key, *EXAMPLE_VALUES).filter_by(version_id=version_id)


def page_examples(
    version: DatasetVersion, *, after: int | None = None, limit: int = 50, search: str | None = None
) -> Page[JsonObject]:
    """A search's page may be short, or empty, and still have a next."""
    start, unsearched = min(after or 0, version.example_count), None
    query = select_examples(version.id).where(Example.position > start)
    if search:
        if start + MOST_SEARCHED_EXAMPLES < version.example_count:
            unsearched = start + MOST_SEARCHED_EXAMPLES
            query = query.where(Example.position <= unsearched)
        # Values are stored as JSON, so that is how the words are spelt there.
        spelt = encode(search)[1:-1]
        in_values = (column.icontains(spelt, autoescape=True) for column in EXAMPLE_VALUES[:3])
        query = query.where(or_(Example.key.icontains(search, autoescape=True), *in_values))
    rows = fetch_rows(query.order_by(Example.position).limit(limit + 1))
    return Page(as_examples(version.id, rows[:limit]), rows[limit - 1].position if len(rows) > limit else unsearched)


def get_example(version: DatasetVersion, key: str) -> JsonObject:
    rows = [] if "\0" in key else fetch_rows(select_examples(version.id).where(Example.key == key))
    if not rows:
        raise not_found("example")
    return as_examples(version.id, rows)[0]


def stream_examples(version_id: int) -> Iterator[JsonObject]:
    for rows in stream_rows(select_examples(version_id), Example.position):
        yield from as_examples(version_id, rows)


def as_examples(version_id: int, rows: Sequence[Row[*tuple[Any, ...]]]) -> list[JsonObject]:
    """Rows of `select_examples` as the API shows them. Only one that came with outputs has `outputs`."""
    examples = {
        position: {
            "id": key,
            "input": decode(input_json),
            "expected": decode(expected_json),
            "metadata": decode(metadata_json),
            "checks": decode(checks_json),
        }
        for position, key, input_json, expected_json, metadata_json, checks_json in rows
    }
    outputs = (
        select(ExampleOutput.position, ExampleOutput.repeat, ExampleOutput.output_json)
        .where(ExampleOutput.version_id == version_id, ExampleOutput.position.in_(examples))
        .order_by(ExampleOutput.position, ExampleOutput.repeat)
    )
    for position, repeat, output_json in fetch_rows(outputs):
        examples[position].setdefault("outputs", []).append({"repeat": repeat, "output": decode(output_json)})
    return list(examples.values())


def as_records(example: JsonObject) -> list[JsonObject]:
    """An example as the rows that would import as it: one for each of its outputs."""
    fields = {name: value for name, value in example.items() if name != "outputs"}
    return [fields | output for output in example.get("outputs") or [{}]]
