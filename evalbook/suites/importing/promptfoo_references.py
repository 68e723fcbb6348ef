"""`$ref` in a promptfoo config, which may stand for any value in it."""

from evalbook.files.table import bad_file
from evalbook.rules.values import Json, JsonObject

USED_KEYS = ("tests", "scenarios", "defaultTest", "prompts", "providers", "targets")
# References multiply as YAML's aliases do. A value counts as a hundred characters.
_MOST_CHARACTERS, _PER_VALUE, _DEEPEST = 60_000_000, 100, 100


def dereferenced(config: JsonObject, name: str) -> JsonObject:
    """A reference that leads nowhere in the config, or back to itself, stays as it is."""
    size = 0

    def resolved(value: Json, following: frozenset[str], depth: int) -> Json:
        nonlocal size
        size += _PER_VALUE + sum(map(len, value if isinstance(value, dict) else [value] * isinstance(value, str)))
        if size > _MOST_CHARACTERS or depth > _DEEPEST:
            raise bad_file(name, "with each $ref written out, it is too large or too deep")
        if isinstance(value, list):
            return [resolved(inner, following, depth + 1) for inner in value]
        if not isinstance(value, dict):
            return value
        pointer = value.get("$ref")
        found = _at(config, pointer) if isinstance(pointer, str) and pointer not in following else None
        own = {key: resolved(inner, following, depth + 1) for key, inner in value.items()}
        if found is None:
            return own
        found = resolved(found, following | {own.pop("$ref")}, depth + 1)
        return found | own if isinstance(found, dict) else found

    return config | {key: resolved(config[key], frozenset(), 0) for key in USED_KEYS if key in config}


def _at(found: Json, pointer: str) -> Json:
    if not pointer.startswith("#/"):
        return None
    for step in pointer[2:].split("/"):
        if isinstance(found, list) and step.isdecimal() and len(step) < 9 and int(step) < len(found):
            found = found[int(step)]
        else:
            found = found.get(step.replace("~1", "/").replace("~0", "~")) if isinstance(found, dict) else None
    return found
