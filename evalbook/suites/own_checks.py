"""Checks that examples bring. A suite that left one out could pass outputs which its examples forbid."""

from collections import Counter
from collections.abc import Sequence

from sqlalchemy import func, select

from evalbook.datasets.models import DatasetVersion, Example
from evalbook.files.names import is_assertion
from evalbook.platform.database import db
from evalbook.rules.refusal import invalid_field
from evalbook.rules.values import decode, excerpt
from evalbook.scorers.checks import Check

_MOST_NAMED = 10


def own_check_ids(dataset: DatasetVersion) -> Counter[str]:
    """Each id that examples bring, and how many do."""
    query = select(Example.checks_json, func.count()).filter_by(version_id=dataset.id)
    query = query.where(Example.checks_json != "[]").group_by(Example.checks_json)
    counts: Counter[str] = Counter()
    for checks_json, examples in db.session.execute(query.execution_options(yield_per=1_000)):
        counts.update({check["id"]: examples for check in decode(checks_json)})
    return counts


def require_applied(checks: Sequence[Check], dataset: DatasetVersion) -> None:
    if columns := _unread_assertions(dataset):
        problem = (
            f"The dataset has promptfoo's assertions in {_named(columns)}, and no check would apply them. "
            "Make checks of them with `evalbook import FILE`, or upload the file under Datasets."
        )
        raise invalid_field("dataset", problem, "CHECK_NOT_APPLIED")
    if left_out := sorted(own_check_ids(dataset).keys() - {check.id for check in checks if check.rule is None}):
        problem = (
            f"Examples bring checks that this suite would not apply: {_named(left_out)}. Add a check of each id "
            "with per_example: true. If one should decide nothing, also give it required: false."
        )
        raise invalid_field("checks", problem, "CHECK_NOT_APPLIED")


def _unread_assertions(dataset: DatasetVersion) -> list[str]:
    metadata = select(Example.metadata_json).filter_by(version_id=dataset.id).limit(1)
    # A version lists only so many fields, and a row of a table has them all.
    names = {*dataset.metadata_fields, *decode(db.session.scalar(metadata) or "{}")}
    has_list = "assert" in names and db.session.scalar(metadata.where(Example.metadata_json.contains('"assert":[{')))
    return sorted(filter(is_assertion, names)) + (["assert"] if has_list else [])


def _named(names: list[str]) -> str:
    more = f" and {len(names) - _MOST_NAMED:,} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(map(excerpt, names[:_MOST_NAMED])) + more
