"""Two variants' outputs scored by three checks and compared; people's labels on one of them."""

import json

from benchmarks.support.trial import Trial, patiently
from benchmarks.support.workload import CHECKS
from tests.support.experiments import experiment_body, with_outputs

ROWS = 10_000


def run(trial: Trial) -> None:
    workload = trial.workload
    variants = with_outputs(A=workload.outputs("expected"), B=workload.outputs())
    with trial.serving() as api:
        body = json.dumps(experiment_body(api.create_suite(workload.examples(), CHECKS), variants))
        with trial.timing("two variants, POST to conclusion"):
            path = f"experiments/{api.post('experiments', data=body)['id']}"
            comparisons = patiently(lambda: api.get(path)["comparisons"])
        broken = {one["check"]: one["broken"] for one in comparisons}
        assert broken == {check: trial.rows - passes for check, passes in workload.passes.items()}, broken

        first, second = (variant["evaluation_id"] for variant in api.get(path)["variants"])
        with trial.timing("compare any two"):
            swapped = api.get(f"evaluations/{first}/comparison", baseline=second)
        assert {one["check"]: one["fixed"] for one in swapped["comparisons"]} == broken

        scope, labelled = {"evaluation_id": second, "check": "exact"}, workload.rows[: trial.rows // 10]
        labels = [{"example_id": row["id"], "label": row["output"] == row["expected"]} for row in labelled]
        with trial.timing("label a tenth"):
            api.post("labels", scope | {"labels": labels})
        assert trial.get("agreement with the labels", "agreement", **scope)["agreed"] == len(labels)
        trial.page("the next case to review", "review/queue", "TKT-", **scope)
