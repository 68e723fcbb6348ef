"""Publishing suite versions, and choosing the active one."""

from sqlalchemy import select

from evalbook.accounts.access import Actor
from evalbook.datasets.read import get_dataset_version
from evalbook.platform.bulk import insert_if_absent
from evalbook.platform.database import add, db, lock, transaction
from evalbook.rules.digests import digest_of
from evalbook.rules.refusal import Refusal, invalid_field
from evalbook.rules.values import JsonObject, encode
from evalbook.suites.decidable import require_decidable
from evalbook.suites.models import Suite, SuiteVersion
from evalbook.suites.own_checks import require_applied
from evalbook.suites.read import get_suite_version


def create_suite(actor: Actor, definition: JsonObject) -> SuiteVersion:
    """`definition` is what SuiteSchema loaded."""
    name = definition["name"]
    version = _prepare(actor, name, definition)
    with transaction():
        _require_authority(actor, version)
        if not insert_if_absent(Suite, project_id=actor.project_id, name=name):
            raise _name_taken(name)
        _append(db.session.scalars(actor.select(Suite).filter_by(name=name)).one(), version)
        activate_version(actor, version)
    return version


def publish_version(actor: Actor, suite: Suite, definition: JsonObject, *, activate: bool = True) -> SuiteVersion:
    """Add a version. One that is not to be activated is only added if the suite has none just like it."""
    _require_same_name(suite, definition)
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


def require_publishable(actor: Actor, definition: JsonObject, suite: Suite | None) -> None:
    """Refuse what would be refused whatever the dataset, before one is imported for it."""
    _require_authority(actor, _prepare(actor, definition["name"], definition | {"dataset": None}))
    if suite:
        _require_same_name(suite, definition)
        _require_authority(actor, get_suite_version(actor, suite.id))
    elif db.session.scalar(actor.select(Suite).filter_by(name=definition["name"])):
        raise _name_taken(definition["name"])


def may_change(actor: Actor, *versions: SuiteVersion) -> bool:
    """Whether the actor may publish, activate or replace all of these."""
    try:
        for version in versions:
            _require_authority(actor, version)
    except Refusal:
        return False
    return True


def _name_taken(name: str) -> Refusal:
    message = f"There is already a suite named “{name}”. Add a version to it, or choose another name."
    return Refusal("NAME_TAKEN", message, status=409, fields={"name": [message]})


def _require_same_name(suite: Suite, definition: JsonObject) -> None:
    if definition.get("name") not in (None, suite.name):
        raise invalid_field("name", f"This suite is named “{suite.name}”, and a version cannot rename it.")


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
    if dataset:
        require_applied(version.checks, dataset)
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
