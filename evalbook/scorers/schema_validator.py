"""A JSON Schema validator that fetches nothing, runs patterns on RE2 and refuses misspelt keywords."""

from collections.abc import Iterator
from typing import Any

import jsonschema
import referencing
import referencing.jsonschema
from jsonschema.protocols import Validator
from marshmallow import ValidationError

from evalbook.rules.refusal import suggest
from evalbook.rules.values import Json, JsonObject, json_key
from evalbook.scorers.patterns import compile_pattern

# Keywords that assert nothing, or that the library reads as part of another keyword.
_OTHER_KEYWORDS = frozenset(
    "$anchor $comment $defs $dynamicAnchor $id $schema $vocabulary contentEncoding contentMediaType "  # noqa: SIM905
    "contentSchema default definitions deprecated description discriminator else example examples "
    "exclusiveMaximum exclusiveMinimum id maxContains minContains readOnly required then title writeOnly".split()
)
_FORMATS = ("date", "date-time", "email", "ipv4", "ipv6", "time", "uri", "uuid")
Errors = Iterator[jsonschema.ValidationError]


def _matches(pattern: str, text: str) -> bool:
    return compile_pattern(pattern).first_match(text) is not None


def _pattern(validator: Any, pattern: str, instance: Json, _schema: JsonObject) -> Errors:
    if isinstance(instance, str) and not _matches(pattern, instance):
        yield jsonschema.ValidationError(f"{instance!r} does not match {pattern!r}")


def _pattern_properties(validator: Any, patterns: JsonObject, instance: Json, _schema: JsonObject) -> Errors:
    for key in instance if isinstance(instance, dict) else ():
        for pattern, inner in patterns.items():
            if _matches(pattern, key):
                yield from validator.descend(instance[key], inner, path=key)


def _additional_properties(validator: Any, inner: Json, instance: Json, schema: JsonObject) -> Errors:
    patterns = schema.get("patternProperties", ())
    for key in instance if isinstance(instance, dict) else ():
        if key in schema.get("properties", ()) or any(_matches(pattern, key) for pattern in patterns):
            continue
        if inner is False:
            yield jsonschema.ValidationError(f"the key {key!r} is not allowed")
        else:
            yield from validator.descend(instance[key], inner, path=key)


def _unique_items(validator: Any, unique: bool, instance: Json, _schema: JsonObject) -> Errors:
    """The library's own compares each object with each."""
    if unique and isinstance(instance, list) and len(set(map(json_key, instance))) < len(instance):
        yield jsonschema.ValidationError(f"{instance!r} has non-unique elements")


_IN_LINEAR_TIME = {
    "uniqueItems": _unique_items,
    "pattern": _pattern,
    "patternProperties": _pattern_properties,
    "additionalProperties": _additional_properties,
}


def build_validator(schema: JsonObject) -> Validator:
    try:
        draft: Any = jsonschema.validators.validator_for(schema, default=jsonschema.Draft202012Validator)
        draft.check_schema(schema, format_checker=None)
        specification = referencing.jsonschema.specification_with(draft.ID_OF(draft.META_SCHEMA) or "")
        # With `$schema` in place, a `$ref` to the root would bring back the library's own keywords.
        plain = {keyword: value for keyword, value in schema.items() if keyword != "$schema"}
        _inspect(specification.create_resource(plain), {*draft.VALIDATORS, *_OTHER_KEYWORDS} - {"$schema"})
    except jsonschema.SchemaError as error:
        raise ValidationError(f"This is not a JSON Schema: {error.message}.", "schema") from None
    except AttributeError, TypeError:
        raise ValidationError("This is not a JSON Schema.", "schema") from None
    except ValidationError as error:
        raise ValidationError(error.messages, "schema") from None
    extended = jsonschema.validators.extend(draft, _IN_LINEAR_TIME)  # type: ignore[no-untyped-call]
    formats = jsonschema.FormatChecker(_FORMATS)
    validator: Validator = extended(plain, registry=referencing.Registry(), format_checker=formats)
    return validator


def _inspect(root: referencing.Resource[Any], keywords: set[str]) -> None:
    resolver = referencing.Registry().resolver_with_root(root)
    pending, used = [root], set()
    while pending:
        resource = pending.pop()
        schema = resource.contents if isinstance(resource.contents, dict) else {}
        pending += resource.subresources() if schema else ()
        used |= set(schema)
        for pattern in [schema.get("pattern", ""), *schema.get("patternProperties", ())]:
            compile_pattern(pattern)
        if schema.get("format", "date") not in _FORMATS:
            raise ValidationError(f"The format “{schema['format']}” cannot be checked. {suggest('', _FORMATS)}")
        try:
            resolver.lookup(schema.get("$ref", "#"))
        except referencing.exceptions.Unresolvable:
            raise ValidationError(f"The reference “{schema['$ref']}” is not inside this schema.") from None
    for keyword in sorted(used - keywords):
        if not keyword.startswith("x-"):
            raise ValidationError(f"“{keyword}” has no effect here. {suggest(keyword, sorted(keywords))}")
    if {"patternProperties", "unevaluatedProperties"} <= used:
        raise ValidationError("patternProperties cannot be combined with unevaluatedProperties.")
