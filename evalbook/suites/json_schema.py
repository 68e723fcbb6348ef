"""The JSON Schema of suite files, for editors. It is made from the schemas that read them."""

import inspect
import json
from typing import Any, cast

from apispec import APISpec
from apispec.ext.marshmallow import MarshmallowPlugin
from marshmallow import Schema, fields

from evalbook.files.fields import FieldMapField
from evalbook.rules.values import JsonObject
from evalbook.scorers.base import SCORERS, settings_schema
from evalbook.scorers.settings import Text, Texts
from evalbook.suites.file import SuiteFileSchema
from evalbook.suites.run_schemas import TargetField

_COLUMNS = {"type": ["string", "array", "null"], "items": {"type": "string"}}


def suite_file_schema() -> JsonObject:
    describe = _Describer()
    document = describe(SuiteFileSchema())
    properties = document["properties"]

    check = properties["checks"]["items"]
    check["properties"]["scorer"]["enum"] = [*sorted(SCORERS), None]
    check["allOf"] = [_config_of(name, describe(settings_schema(name))) for name in sorted(SCORERS)]
    check["if"] = {"not": {"properties": {"per_example": {"const": True}}, "required": ["per_example"]}}
    check["then"] = {"required": ["scorer"]}

    # A target's keys may stand beside a variant's name.
    variant, inline = properties["variants"]["items"], describe.targets()
    for target in inline:
        target["properties"]["name"] = variant["properties"]["name"]
        target["required"].append("name")
    properties["variants"]["items"] = {"anyOf": [variant, *inline]}
    return {"$schema": "http://json-schema.org/draft-07/schema#", "title": "An EvalBook suite file", **document}


def suite_file_schema_text() -> str:
    return json.dumps(suite_file_schema(), indent=2) + "\n"


def _config_of(name: str, config: JsonObject) -> JsonObject:
    config["description"] = (inspect.getdoc(SCORERS[name]) or "").partition("\n")[0]
    then: JsonObject = {"properties": {"config": config | {"type": ["object", "null"]}}}
    if config.get("required"):
        then["anyOf"] = [{"required": ["config"]}, {"required": ["per_example"]}]
    return {"if": {"properties": {"scorer": {"const": name}}, "required": ["scorer"]}, "then": then}


class _Describer:
    def __init__(self) -> None:
        plugin = MarshmallowPlugin(schema_name_resolver=lambda _: None)  # type: ignore[arg-type,return-value]
        APISpec("", "", "3.1.0", [plugin])
        self._converter = cast(Any, plugin.converter)
        self._converter.add_attribute_function(lambda _, field, **__: self._own_field(field))

    def __call__(self, schema: Schema) -> JsonObject:
        described: JsonObject = self._converter.schema2jsonschema(schema)
        return described

    def targets(self) -> list[JsonObject]:
        return [self(shape()) for shape in TargetField.shapes.values()]

    def _own_field(self, field: fields.Field[Any]) -> JsonObject:
        null = ["null"] * field.allow_none
        if isinstance(field, TargetField):
            return {"type": ["object", *null], "anyOf": [*self.targets(), *({"type": kind} for kind in null)]}
        if isinstance(field, FieldMapField):
            return {"properties": dict.fromkeys(field.names, _COLUMNS), "additionalProperties": False}
        if isinstance(field, Text | Texts):
            return {"type": ["string", "integer", *["array"] * isinstance(field, Texts), *null]}
        return {}
