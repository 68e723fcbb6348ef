"""How a check is written in a suite, and in an example that brings its own."""

from typing import Any

from marshmallow import ValidationError, fields, post_load, validate, validates_schema

from evalbook.rules.limits import MAX_REPEATS
from evalbook.rules.modes import ASSURANCES
from evalbook.rules.validation import Name, StrictSchema, Whole, within_limits
from evalbook.rules.values import JsonObject
from evalbook.scorers.base import SCORERS, Scorer, build_scorer
from evalbook.scorers.builtin.judge import ModelScorer
from evalbook.scorers.selectors import SelectorSchema, valid_path
from evalbook.scorers.settings import one_of, share


class ExampleCheckSchema(StrictSchema):
    id = Name(required=True, max_length=100)
    scorer = fields.String(required=True)
    config = fields.Dict(load_default=None, validate=within_limits)
    negate = fields.Boolean(load_default=False)
    output = fields.Nested(SelectorSchema, load_default=None)
    expected = fields.Nested(SelectorSchema, load_default=None)

    @validates_schema
    def _build_scorer(self, check: JsonObject, **_: Any) -> None:
        if check.get("per_example"):
            if check["scorer"] in SCORERS and SCORERS[check["scorer"]].runs_in != "worker":
                raise ValidationError(f"Examples cannot bring {check['scorer']} checks.", "per_example")
            if check["config"]:
                raise ValidationError("With per_example, each example brings its own config.", "config")
        elif check["scorer"] is None:
            raise ValidationError("Name a scorer, or set per_example.", "scorer")
        else:
            self._admit_scorer(build_scorer(check["scorer"], check["config"] or {}), check)

    def _admit_scorer(self, scorer: Scorer, check: JsonObject) -> None:
        if scorer.needs_admin:
            raise ValidationError(f"An example cannot bring a {scorer.name} check. Put it in the suite.", "scorer")

    @post_load
    def _keep_what_was_set(self, check: JsonObject, **_: Any) -> JsonObject:
        """One spelling for one meaning, so that a form and a file give the same digest."""
        if check.get("per_example"):
            check["scorer"] = None
        else:
            check["config"] = build_scorer(check["scorer"], check["config"] or {}).config()
        defaults = {name: field.load_default for name, field in self.load_fields.items()}
        return {name: value for name, value in check.items() if value not in (defaults[name], {})}


class ContextSchema(StrictSchema):
    source = one_of("output_metadata", "metadata", "input", data_key="from", attribute="from", required=True)
    path = fields.String(validate=valid_path, metadata={"description": "A JSONPath. By default, all of it."})


class MarginSchema(StrictSchema):
    margin = fields.Float(
        required=True,
        validate=validate.Range(0, 1e15),
        metadata={"description": "The largest loss that passes: 0.02 is 2 points of pass rate, or 0.02 of a score."},
    )


class CheckSchema(ExampleCheckSchema):
    scorer = fields.String(load_default=None)
    required = fields.Boolean(load_default=True)
    min_pass_rate = share(load_default=None)
    confidence = fields.Float(
        load_default=None,
        validate=validate.Range(0.5, 0.9999, error="Must be from 0.5 to 0.9999; write 95% as 0.95."),
    )
    min_repeats_passed = Whole(
        1, MAX_REPEATS, load_default=None, metadata={"description": "How many of each example's repeats must pass."}
    )
    no_worse_than = fields.Nested(
        MarginSchema, load_default=None, metadata={"description": "Against the evaluation's baseline."}
    )
    where = fields.Dict(keys=fields.String(), load_default=None, validate=within_limits)
    per_example = fields.Boolean(load_default=False)
    scope = one_of("case", "subject", load_default="case")
    min_assurance = one_of(*ASSURANCES[2:], load_default=None)
    context = fields.Nested(
        ContextSchema, load_default=None, metadata={"description": "What a faithfulness judge reads."}
    )
    accept_redacted = fields.Boolean(
        load_default=False, metadata={"description": "Score a trace's value even where redaction changed it."}
    )

    def _admit_scorer(self, scorer: Scorer, check: JsonObject) -> None:
        if scorer.runs_in == "runner" and check["negate"]:
            raise ValidationError("A crash would count as a pass. Invert the exit code in the command.", "negate")
        if isinstance(scorer, ModelScorer) and scorer.ready_rubric == "faithfulness" and not check["context"]:
            raise ValidationError("A faithfulness judge needs this: what it checks the output against.", "context")

    @validates_schema
    def _subject_has_no_examples(self, check: JsonObject, **_: Any) -> None:
        for name in ("where", "per_example", "min_repeats_passed"):
            if check["scope"] == "subject" and check[name]:
                raise ValidationError("A check of the subject has no examples to choose from.", name)
