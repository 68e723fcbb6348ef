"""Moving a suite on to a later version of its dataset."""

from collections.abc import Sequence

from evalbook.accounts.access import Actor
from evalbook.datasets.models import DatasetVersion
from evalbook.platform.database import db
from evalbook.rules.refusal import Refusal
from evalbook.suites.decidable import count_examples
from evalbook.suites.models import Suite, SuiteVersion
from evalbook.suites.publish import publish_version
from evalbook.suites.read import get_suite_version, select_active_versions


def suites_on_dataset(actor: Actor, dataset_id: int) -> Sequence[SuiteVersion]:
    """The active versions that pin any version of it."""
    query = select_active_versions(actor).join(DatasetVersion, DatasetVersion.id == SuiteVersion.dataset_version_id)
    return db.session.scalars(query.where(DatasetVersion.dataset_id == dataset_id).order_by(Suite.name)).all()


def would_check_more(version: SuiteVersion, dataset: DatasetVersion) -> bool:
    """Whether a required check applies to more examples there than in the dataset version that it pins."""
    assert version.dataset_version
    checks = [check for check in version.checks if check.required and check.scope == "case"]
    before, after = count_examples(checks, version.dataset_version), count_examples(checks, dataset)
    return any(after[check_id] > count for check_id, count in before.items())


def repin_suite(actor: Actor, suite_id: int, dataset: DatasetVersion) -> SuiteVersion:
    """Publish and activate the active version's checks over this dataset version, unless it has that or a later one."""
    active = get_suite_version(actor, suite_id)
    pinned = active.dataset_version
    if pinned is None or pinned.dataset_id != dataset.dataset_id:
        raise Refusal("EDIT_CONFLICT", "This suite does not use that dataset. Edit the suite to choose it.", status=409)
    if (pinned.number or 0) >= (dataset.number or 0):
        return active
    reference = {"id": dataset.dataset_id, "version": dataset.number}
    return publish_version(actor, active.suite, active.definition | {"dataset": reference})
