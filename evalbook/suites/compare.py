"""What differs between two versions of a suite."""

from typing import NamedTuple

from evalbook.rules.values import JsonObject, encode
from evalbook.suites.models import SuiteVersion


class Change(NamedTuple):
    """Each side is JSON text, or None where the setting is left at its default."""

    setting: str
    before: str | None
    after: str | None


class Difference(NamedTuple):
    """`check_id` is None for the suite's own settings. `kind` is added, removed or changed."""

    check_id: str | None
    kind: str
    changes: list[Change]


def compare_versions(old: SuiteVersion, new: SuiteVersion) -> list[Difference]:
    before, after = ({check["id"]: check for check in version.definition["checks"]} for version in (old, new))
    shared = before.keys() & after.keys()
    own = _changes(_own_settings(old, shared), _own_settings(new, shared))
    differences = [Difference(None, "changed", own)]
    for check_id in after | before:
        kind = "changed" if check_id in shared else "added" if check_id in after else "removed"
        sides = (settings_of(side.get(check_id, {})) for side in (before, after))
        differences.append(Difference(check_id, kind, _changes(*sides)))
    return [difference for difference in differences if difference.changes]


def settings_of(check: JsonObject) -> JsonObject:
    """What a check sets, under dotted names such as `config.pattern`."""
    settings: JsonObject = {}
    for name, value in check.items():
        if isinstance(value, dict) and value:
            settings |= {f"{name}.{inner}": item for inner, item in value.items()}
        elif name != "id":
            settings[name] = value
    return settings


def _own_settings(version: SuiteVersion, shared_checks: set[str]) -> JsonObject:
    settings = {name: value for name, value in version.definition.items() if name not in ("checks", "dataset_digest")}
    if dataset := version.dataset_version:
        settings["dataset"] = f"{dataset.dataset.name}, version {dataset.number}"
    order = [check["id"] for check in version.definition["checks"] if check["id"] in shared_checks]
    return settings | {"order of checks": order}


def _changes(before: JsonObject, after: JsonObject) -> list[Change]:
    changes = (
        Change(name, *(encode(side[name]) if name in side else None for side in (before, after)))
        for name in before | after
    )
    return [change for change in changes if change.before != change.after]
