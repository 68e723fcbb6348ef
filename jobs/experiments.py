from evalbook.experiments.conclude import conclude_if_complete, ready_to_conclude
from evalbook.experiments.models import Experiment
from evalbook.experiments.read import experiment_id_of
from evalbook.platform.database import db
from evalbook.platform.queue import enqueue
from evalbook.reports.models import Report


def conclude_experiment(experiment_id: int) -> None:
    if experiment := db.session.get(Experiment, experiment_id):
        conclude_if_complete(experiment)


def report_issued(report: Report) -> None:
    if experiment_id := experiment_id_of(report.evaluation_id):
        enqueue("experiments.conclude_experiment", experiment_id)


def sweep() -> None:
    for experiment_id in ready_to_conclude():
        enqueue("experiments.conclude_experiment", experiment_id)
