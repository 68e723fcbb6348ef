"""What is worth saying about a suite version that is valid but may not do what its author thinks."""

from collections import Counter
from functools import lru_cache

from sqlalchemy import func, select

from evalbook.datasets.models import Example
from evalbook.platform.database import db
from evalbook.rules.values import decode
from evalbook.suites.models import SuiteVersion

_MOST_NAMED = 10


def suite_notes(version: SuiteVersion) -> list[str]:
    if not (dataset := version.dataset_version):
        return []
    applied = {check.id for check in version.checks if check.rule is None}
    ignored = [own for own in _own_checks(dataset.id, dataset.digest) if own[0] not in applied]
    notes = [
        f"The check “{check_id}” that {count:,} {'example brings' if count == 1 else 'examples bring'} is not "
        "applied. To apply it, give the suite a check with that id and per_example."
        for check_id, count in ignored[:_MOST_NAMED]
    ]
    if len(ignored) > _MOST_NAMED:
        notes.append(f"The same goes for {len(ignored) - _MOST_NAMED:,} more.")
    return notes


@lru_cache(maxsize=64)
def _own_checks(version_id: int, digest: str) -> list[tuple[str, int]]:
    """Each id that examples bring, and how many do. The digest keeps two databases apart in the cache."""
    query = select(Example.checks_json, func.count()).filter_by(version_id=version_id)
    query = query.where(Example.checks_json != "[]").group_by(Example.checks_json)
    counts: Counter[str] = Counter()
    for checks_json, examples in db.session.execute(query.execution_options(yield_per=1_000)):
        counts.update({check["id"]: examples for check in decode(checks_json)})
    return sorted(counts.items())
