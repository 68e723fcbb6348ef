"""The part of a suite file that says how to get outputs. It belongs to a run, and is never stored with the suite."""

import re
from collections.abc import Iterator
from typing import Any

from marshmallow import ValidationError, fields, pre_load, validate, validates_schema

from evalbook.files.fields import OUTPUT_FIELDS, FieldMapField
from evalbook.rules.limits import MAX_REPEATS, MAX_VARIANTS
from evalbook.rules.validation import Name, StrictSchema, Whole
from evalbook.rules.values import Json, JsonObject
from evalbook.suites.schemas import each_its_own
from evalbook.targets.schemas import MAX_CONCURRENCY, BindingSchema, ModelSchema, PromptSchema, budget_field

ENVIRONMENT_NAME = r"[A-Za-z_][A-Za-z0-9_]*"
REFERENCE = re.compile(rf"\$\{{env:({ENVIRONMENT_NAME})\}}")
_MEANT_AS_REFERENCE = re.compile(r"\$\{+\s*env\b", re.IGNORECASE)


class FileReference(StrictSchema):
    path = Name(max_length=4_000)
    sheet = Name()
    encoding = Name()


class OutputsSource(FileReference):
    field_map = FieldMapField(OUTPUT_FIELDS, data_key="fields", load_default=dict)


def _texts(value: Json) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _texts(inner)


class _MayReadEnvironment(StrictSchema):
    @validates_schema
    def _references_are_read(self, settings: JsonObject, **_: Any) -> None:
        """One that is not would be sent as it was typed."""
        for name, value in settings.items():
            is_read = name in ("url", "base_url", "headers")
            for text in _texts(value):
                if _MEANT_AS_REFERENCE.search(REFERENCE.sub("", text) if is_read else text):
                    problem = "Write ${env:NAME}." if is_read else "${env:NAME} is read only in headers and addresses."
                    raise ValidationError(problem, name)


class HttpTarget(_MayReadEnvironment, BindingSchema):
    class Meta:
        exclude = ("name",)


class PromptTarget(_MayReadEnvironment, PromptSchema):
    pass


class PythonTarget(StrictSchema):
    python = Name(required=True, validate=validate.Regexp(r"[\w.]+:[\w.]+$", error="Write module:function."))
    concurrency = Whole(1, MAX_CONCURRENCY, load_default=8)


class FileModel(_MayReadEnvironment, ModelSchema):
    class Meta:
        exclude = ("name", "api_key")

    # The message must not repeat the value, which may be the key itself.
    api_key_env = fields.String(
        validate=validate.Regexp(f"{ENVIRONMENT_NAME}$", error="Must be the name of an environment variable.")
    )


class TargetField(fields.Field[JsonObject]):
    """One of `shapes`, told apart by the key that each must have."""

    shapes = {"url": HttpTarget, "python": PythonTarget, "model": PromptTarget}  # noqa: RUF012

    def _deserialize(self, value: Any, *_: Any, **__: Any) -> JsonObject:
        keys = [key for key in self.shapes if isinstance(value, dict) and key in value]
        if len(keys) != 1:
            raise ValidationError("Give exactly one of: url, python, model.")
        target: JsonObject = self.shapes[keys[0]]().load(value)
        return target


class VariantSchema(StrictSchema):
    name = Name(required=True)
    outputs = fields.Nested(OutputsSource)
    target = TargetField()

    @pre_load
    def _refuse_unknown_keys(self, data: Any, **options: Any) -> Any:
        """A target's keys may stand beside the name, as they do in the API."""
        if isinstance(data, dict) and "target" not in data and data.keys() & TargetField.shapes.keys():
            own = {key: data[key] for key in ("name", "outputs") if key in data}
            data = own | {"target": {key: value for key, value in data.items() if key not in own}}
        return super()._refuse_unknown_keys(data, **options)

    @validates_schema
    def _one_source(self, variant: JsonObject, **_: Any) -> None:
        if ("path" in variant.get("outputs", {})) == ("target" in variant):
            raise ValidationError("Give exactly one of: outputs with a path, url, python, model.")


class RunSchema(StrictSchema):
    outputs = fields.Nested(OutputsSource, load_default=None)
    target = TargetField(load_default=None)
    variants = fields.List(
        fields.Nested(VariantSchema),
        load_default=None,
        validate=[validate.Length(1, MAX_VARIANTS), each_its_own("name", "variants")],
    )
    models = fields.Dict(keys=Name(), values=fields.Nested(FileModel), load_default=dict)
    repeats = Whole(1, MAX_REPEATS, load_default=None)
    budget_usd = budget_field(load_default=None)

    @validates_schema
    def _one_source_of_outputs(self, file: JsonObject, **_: Any) -> None:
        if sum(map(bool, (file["target"], file["variants"], (file["outputs"] or {}).get("path")))) > 1:
            raise ValidationError("Give only one of: outputs, target, variants.")
