"""Publishing suite versions, and choosing the active one."""

from sqlalchemy import select

from evalbook.accounts.access import Actor
from evalbook.datasets.read import get_dataset_version
from evalbook.platform.bulk import insert_if_absent
from evalbook.platform.database import add, db, lock, transaction
from evalbook.rules.digests import digest_of
from evalbook.rules.refusal import Refusal
from evalbook.rules.values import JsonObject, encode
from evalbook.suites.decidable import require_decidable
from evalbook.suites.models import Suite, SuiteVersion
from evalbook.suites.read import get_suite_version


def create_suite(actor: Actor, definition: JsonObject) -> SuiteVersion:
    """`definition` is what SuiteSchema loaded."""
    name = definition["name"]
    version = _prepare(actor, name, definition)
    with transaction():
        _require_authority(actor, version)
        if not insert_if_absent(Suite, project_id=actor.project_id, name=name):
            message = f"There is already a suite named “{name}”. Add a version to it, or choose another name."
            raise Refusal("NAME_TAKEN", message, status=409, fields={"name": [message]})
        _append(db.session.scalars(actor.select(Suite).filter_by(name=name)).one(), version)
        activate_version(actor, version)
    return version


def publish_version(actor: Actor, suite: Suite, definition: JsonObject, *, activate: bool = True) -> SuiteVersion:
    """Add a version. One that is not to be activated is only added if the suite has none just like it."""
    version = _prepare(actor, suite.name, definition)
    with transaction():
        lock(suite)
        twins = select(SuiteVersion).filter_by(
            suite_id=suite.id, digest=version.digest, dataset_version_id=version.dataset_version_id
        )
        best_first = (SuiteVersion.activated_by_admin.desc(), SuiteVersion.number.desc())
        if not activate and (twin := db.session.scalar(twins.order_by(*best_first).limit(1))):
            return twin
        _require_authority(actor, version)
        _append(suite, version)
        if activate:
            activate_version(actor, version)
    return version


def activate_version(actor: Actor, version: SuiteVersion) -> None:
    with transaction():
        suite = version.suite
        lock(suite)
        _require_authority(actor, version)
        if suite.active_number:
            # Replacing a gate's version with a harmless one would switch the gate off.
            _require_authority(actor, get_suite_version(actor, suite.id))
        suite.active_number = version.number
        version.activated_by_admin = version.activated_by_admin or actor.may("admin")


def _prepare(actor: Actor, name: str, definition: JsonObject) -> SuiteVersion:
    actor.require("member", "save a suite")
    reference = definition["dataset"]
    dataset = reference and get_dataset_version(actor, reference["id"], reference["version"])
    definition_json = encode(
        {
            "name": name,
            "modes": list(dict.fromkeys(definition["modes"])),
            "dataset_digest": dataset and dataset.digest,
            "checks": definition["checks"],
            "gate_expiry_days": float(definition["gate_expiry_days"]),
        }
    )
    version = SuiteVersion(
        project_id=actor.project_id,
        dataset_version_id=dataset and dataset.id,
        definition_json=definition_json,
        digest=digest_of(definition_json.encode()),
        created_by=actor.name,
    )
    require_decidable(version.checks, dataset)
    return version


def _append(suite: Suite, version: SuiteVersion) -> None:
    suite.latest_number += 1
    version.suite_id, version.number = suite.id, suite.latest_number
    add(version)


def _require_authority(actor: Actor, version: SuiteVersion) -> None:
    actor.require("member", "change a suite")
    if "release_gate" in version.modes:
        actor.require("admin", "publish, activate or replace a version that lists release_gate")
    for check in version.checks:
        if check.rule and check.rule.scorer.needs_admin:
            actor.require("admin", f"publish, activate or replace a version with a {check.rule.scorer.name} check")
