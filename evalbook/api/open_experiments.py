from evalbook.accounts.access import Actor
from evalbook.api.evaluations import AnyBaseline
from evalbook.api.experiments import ExperimentAnswer, NewExperiment
from evalbook.api.routing import route
from evalbook.experiments.models import Experiment
from evalbook.experiments.start import starting
from evalbook.rules.values import JsonObject


class OpenExperiment(NewExperiment):
    baseline = AnyBaseline(load_default=None, metadata={"description": "The first variant's. It may be a bundle."})


@route(
    "POST",
    "/experiments/open",
    role="admin",
    body=OpenExperiment,
    answer=ExperimentAnswer,
    status=202,
    once="repeatable",
)
def open_experiment(actor: Actor, body: JsonObject) -> Experiment:
    """Start an experiment whose outputs may follow.

    In existing_outputs, a variant with `outputs: []` waits for batches at its evaluation's own route.
    """
    with starting(actor, body) as experiment:
        for variant, asked in zip(experiment.variants, body["variants"], strict=True):
            if asked["outputs"] == []:
                variant.evaluation.accepts_outputs = True
    return experiment
