from typing import Any

from marshmallow import fields, validate

from evalbook.evaluations.schemas import BaselineReference, Moment
from evalbook.rules.limits import MAX_REPEATS, MAX_VARIANTS
from evalbook.rules.validation import Name, StrictSchema, Whole, within_limits
from evalbook.suites.schemas import VersionReference, each_its_own
from evalbook.targets.schemas import MessageSchema, budget_field

EXPERIMENT_MODES = ("offline", "simulation")
# The fields of a variant that say where its outputs come from.
FIELDS_OF_MODE = {
    "existing_outputs": ("outputs", "evaluation_id"),
    "http_target": ("binding_id",),
    "managed_prompt": ("model", "messages", "parameters"),
}


class VariantSchema(StrictSchema):
    name = Name(required=True)
    label = Name(load_default=None, metadata={"description": "Its evaluation's. Default: `EXPERIMENT: VARIANT`."})
    subject = fields.Dict(load_default=dict, validate=within_limits)
    # A request's list, or the OutputBatch of a file.
    outputs: fields.Field[Any] = fields.Raw(load_default=None)
    more = fields.Boolean(load_default=False, metadata={"description": "True if batches of outputs follow."})
    evaluation_id = Whole(load_default=None, metadata={"description": "Instead of `outputs`: copy this one's."})
    binding_id = Whole(load_default=None)
    model = Name(load_default=None, metadata={"description": "A model connection's name."})
    messages = fields.List(fields.Nested(MessageSchema), load_default=None)
    parameters = fields.Dict(load_default=None, metadata={"description": "Such as temperature or max_tokens."})


def variant_list(schema: type[VariantSchema]) -> fields.List[Any]:
    size = validate.Length(1, MAX_VARIANTS, error=f"An experiment has 1 to {MAX_VARIANTS} variants.")
    described = {"description": "The first is the baseline of the others."}
    return fields.List(
        fields.Nested(schema), required=True, validate=[size, each_its_own("name", "variants")], metadata=described
    )


class ExperimentSchema(StrictSchema):
    name = Name(load_default=None, metadata={"description": "Default: the variants' names."})
    suite = fields.Nested(VersionReference, required=True)
    mode = fields.String(validate=validate.OneOf(EXPERIMENT_MODES), load_default="offline")
    execution_mode = fields.String(validate=validate.OneOf(tuple(FIELDS_OF_MODE)), load_default="existing_outputs")
    repeats = Whole(1, MAX_REPEATS, load_default=None)
    budget_usd = budget_field(load_default=None, metadata={"description": "For all model calls, judges included."})
    deadline = Moment(load_default=None)
    baseline = BaselineReference(load_default=None, metadata={"description": "The first variant's own baseline."})
    variants = variant_list(VariantSchema)
