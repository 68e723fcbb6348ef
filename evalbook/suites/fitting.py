"""The checks that a new suite over a stored dataset starts with."""

from sqlalchemy import select

from evalbook.datasets.models import DatasetVersion, Example
from evalbook.platform.database import db
from evalbook.rules.limits import MAX_CHECKS
from evalbook.rules.values import decode
from evalbook.suites.importing.conversion import ProposedCheck
from evalbook.suites.importing.expected import ExpectedValues
from evalbook.suites.importing.tables import checks_for
from evalbook.suites.own_checks import own_check_ids

_LOOKED_AT = 500


def fitting_checks(dataset: DatasetVersion) -> list[ProposedCheck]:
    # Spread out, because files are often sorted by their label.
    positions = range(1, dataset.example_count + 1, dataset.example_count // _LOOKED_AT + 1)
    query = select(Example.expected_json).filter_by(version_id=dataset.id).where(Example.position.in_(positions))
    expected = ExpectedValues()
    for expected_json in db.session.scalars(query.execution_options(yield_per=20)):
        expected.add(decode(expected_json))
    return checks_for(own_check_ids(dataset), expected, dataset.example_count)[:MAX_CHECKS]
