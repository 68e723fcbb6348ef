"""Outputs that someone submits. EvalBook calls nothing and takes their word."""

from evalbook.accounts.access import Actor
from evalbook.evaluations.admission import Admission
from evalbook.evaluations.batches import batch_from_dataset
from evalbook.evaluations.execution_modes.base import ExecutionMode, add_example_cases
from evalbook.evaluations.models import Evaluation
from evalbook.evaluations.submit import submit_outputs
from evalbook.platform.database import transaction


class ExistingOutputs(ExecutionMode):
    def __init__(self, actor: Actor, admission: Admission) -> None:
        super().__init__(actor, admission)
        self.batch = admission.outputs
        dataset = admission.version.dataset_version
        # A gate is about its subject, and outputs saved with the dataset are not that subject's.
        may_use_dataset = self.batch is None and not admission.more and admission.mode != "release_gate"
        if may_use_dataset and dataset and dataset.output_count:
            self.batch = batch_from_dataset(dataset)
        self.repeats = admission.repeats or (self.batch and self.batch.repeats_in_file) or 1

    def add_cases(self, evaluation: Evaluation) -> int:
        cases = add_example_cases(evaluation, "waiting")
        with transaction():
            evaluation.accepts_outputs = cases > 0
        if self.batch and (cases or self.admission.outputs):
            submit_outputs(self.actor, evaluation, self.batch, more=self.admission.more)
        return cases


MODE = ExistingOutputs
