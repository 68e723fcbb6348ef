from marshmallow import Schema, fields

from evalbook.accounts.access import Actor
from evalbook.api.evaluations import AnyBaseline, PinnedSuite, Progress, SubmittedOutput
from evalbook.api.routing import PageQuery, idempotency_key, request_digest, route
from evalbook.api.shapes import Rows, Time
from evalbook.evaluations.estimate import Estimate
from evalbook.evaluations.read import get_evaluation
from evalbook.experiments import plan, start
from evalbook.experiments.compare import compare_two, sentence_of
from evalbook.experiments.models import Experiment
from evalbook.experiments.read import page_experiments
from evalbook.experiments.schemas import ExperimentSchema, VariantSchema, variant_list
from evalbook.platform.paging import Page
from evalbook.rules.validation import StrictSchema, Whole
from evalbook.rules.values import JsonObject

_EXPERIMENT = "/experiments/<id:experiment_id>"


class NewVariant(VariantSchema):
    outputs = Rows(SubmittedOutput, load_default=None)


class NewExperiment(ExperimentSchema):
    baseline = AnyBaseline(load_default=None, metadata={"description": "The first variant's own. It may be a bundle."})
    variants = variant_list(NewVariant)


class VariantComparison(Schema):
    variant = fields.String()
    check = fields.String()
    sentence = fields.Function(sentence_of, metadata={"type": "string"})
    conclusion = fields.String(metadata={"description": "better, worse or no_clear_difference."})
    method = fields.String(metadata={"description": "mcnemar, paired_t, or sign_test for a pairwise judge."})
    measure = fields.String()
    lower_is_better = fields.Boolean()
    check_changed = fields.Boolean()
    pairs = fields.Integer()
    fixed = fields.Integer()
    broken = fields.Integer()
    undecided = fields.Integer()
    unpaired = fields.Dict()
    baseline_mean = fields.Float(allow_none=True)
    difference = fields.Float(allow_none=True, metadata={"description": "The variant minus the baseline."})
    interval = fields.List(fields.Float(), allow_none=True)
    confidence = fields.Float()
    p_value = fields.Float(allow_none=True)
    p_adjusted = fields.Float(allow_none=True, metadata={"description": "By Holm's method, over the variants."})
    detectable_difference = fields.Float(allow_none=True)
    no_worse_than = fields.Dict(allow_none=True)
    consistent = fields.Float(metadata={"description": "A pairwise judge's share of equal answers in both orders."})


class VariantAnswer(Schema):
    name = fields.String()
    evaluation_id = fields.Integer()
    status = fields.String(attribute="evaluation.status")
    verdict = fields.String(attribute="evaluation.verdict", allow_none=True)
    progress = fields.Nested(Progress, attribute="evaluation")
    figures = fields.Dict(allow_none=True, metadata={"description": "Latency and cost, once the experiment ends."})


class ExperimentAnswer(Schema):
    id = fields.Integer()
    project_id = fields.Integer()
    name = fields.String()
    status = fields.String()
    mode = fields.String(attribute="baseline.mode")
    execution_mode = fields.String(attribute="baseline.execution_mode")
    suite = fields.Nested(PinnedSuite, attribute="baseline.suite_version")
    repeats = fields.Integer(attribute="baseline.repeats")
    budget_usd = fields.Float(attribute="budget.limit_usd", dump_default=None, allow_none=True)
    committed_usd = fields.Float(attribute="budget.committed_usd", dump_default=None, allow_none=True)
    variants = fields.List(fields.Nested(VariantAnswer))
    comparisons = fields.List(fields.Nested(VariantComparison))
    created_at = Time()
    finished_at = Time(allow_none=True)


class EstimateAnswer(Schema):
    calls = fields.Integer()
    target_calls = fields.Integer()
    judge_calls = fields.Integer()
    cost_usd = fields.Float(allow_none=True, metadata={"description": "Rough. Null if a model has no prices."})


class BaselineQuery(StrictSchema):
    baseline = Whole(required=True, metadata={"description": "Another finished evaluation of the suite."})


class TwoCompared(Schema):
    evaluation_id = fields.Integer()
    baseline_id = fields.Integer()
    comparisons = fields.List(fields.Nested(VariantComparison))


@route("POST", "/experiments", role="admin", body=NewExperiment, answer=ExperimentAnswer, status=202, once="own")
def create_experiment(actor: Actor, body: JsonObject) -> Experiment:
    """Start an evaluation for each variant, or for none if one is refused."""
    key = idempotency_key()
    return start.start_experiment(actor, body, idempotency_key=key, request_digest=key and request_digest())


@route("POST", "/experiments/estimate", role="admin", body=NewExperiment, answer=EstimateAnswer)
def estimate_experiment(actor: Actor, body: JsonObject) -> Estimate:
    """Count an experiment's calls and estimate their cost, without starting it."""
    return plan.estimate_experiment(actor, body)


@route("GET", "/experiments", query=PageQuery, answer=ExperimentAnswer)
def list_experiments(actor: Actor, query: JsonObject) -> Page[Experiment]:
    """List experiments, newest first."""
    return page_experiments(actor, **query)


@route("GET", _EXPERIMENT, answer=ExperimentAnswer)
def get_experiment(actor: Actor, experiment_id: int) -> Experiment:
    """Get an experiment. Its comparisons come with its ending."""
    return actor.get(Experiment, experiment_id)


@route("POST", f"{_EXPERIMENT}/cancel", role="admin", answer=ExperimentAnswer)
def cancel_experiment(actor: Actor, experiment_id: int) -> Experiment:
    """Cancel the variants that are still running."""
    experiment = actor.get(Experiment, experiment_id)
    start.cancel_experiment(actor, experiment)
    return experiment


@route("GET", "/evaluations/<id:evaluation_id>/comparison", query=BaselineQuery, answer=TwoCompared)
def compare_two_evaluations(actor: Actor, evaluation_id: int, query: JsonObject) -> JsonObject:
    """Compare any two finished evaluations of a suite."""
    comparisons, _ = compare_two(get_evaluation(actor, query["baseline"]), get_evaluation(actor, evaluation_id))
    answer = {"evaluation_id": evaluation_id, "baseline_id": query["baseline"], "comparisons": comparisons}
    return dict(TwoCompared().dump(answer))
