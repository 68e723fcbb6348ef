"""Keeping traces as examples of a dataset."""

from collections.abc import Mapping

from sqlalchemy import select

from evalbook.accounts.access import Actor
from evalbook.datasets.edit import edit_dataset
from evalbook.datasets.models import Dataset, DatasetVersion, Example
from evalbook.datasets.publish import publish_dataset
from evalbook.datasets.read import get_dataset_version
from evalbook.evaluations.execution_modes.trace_replay import MAX_TRACES
from evalbook.files.records import Records
from evalbook.platform.database import db
from evalbook.rules.refusal import Refusal, invalid_field
from evalbook.rules.values import Json, excerpt
from evalbook.traces.release import traces_as_examples
from evalbook.traces.spans import normal_id


def add_traces_to_dataset(
    actor: Actor, expected: Mapping[str, Json], *, dataset_id: int | None = None, name: str | None = None
) -> DatasetVersion:
    """`expected` maps each trace's id to its expected value, or to None. With a `name`, the dataset is new."""
    actor.require("member", "save a dataset")
    if not 1 <= len(expected) <= MAX_TRACES:
        raise invalid_field("traces", f"Choose 1 to {MAX_TRACES} traces, not {len(expected):,}.")
    if (dataset_id is None) == (name is None):
        raise invalid_field("name", "Either choose a dataset or name a new one.")
    if name and db.session.scalar(actor.select(Dataset).filter_by(name=name)):
        raise invalid_field("name", "A dataset has this name already. Choose it, or use another name.", "NAME_TAKEN")
    values = {normal_id(trace_id): value for trace_id, value in expected.items()}
    examples = [example | {"expected": values[example["id"]]} for example in traces_as_examples(actor, list(values))]
    note = "Added a trace" if len(examples) == 1 else f"Added {len(examples)} traces"
    if dataset_id is None:
        assert name
        records = Records(enumerate(examples), lambda index: f"Trace {excerpt(examples[index]['id'])}")
        return publish_dataset(actor, name, records, note=note)
    version = get_dataset_version(actor, dataset_id)
    present = select(Example.key).filter_by(version_id=version.id).where(Example.key.in_(values))
    if known := sorted(db.session.scalars(present)):
        more = f" and {len(known) - 1} more" if known[1:] else ""
        message = f"This dataset already has trace {excerpt(known[0])}{more}. Leave out what it has, or edit it there."
        fields = {f"traces.{key}": ["This dataset already has this trace."] for key in known}
        raise Refusal("DUPLICATE_ID", message, fields=fields)
    return edit_dataset(actor, version, added=examples, note=note)
