"""An experiment on three versions of the prompt, really fetched from the sample endpoint.

Workers may not call a loopback address, and the demo does not change that. This process holds the variants'
leases and makes the calls itself, allowed only the port that it is listening on.
"""

import runpy
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace

from flask import current_app

from evalbook.accounts.access import Actor
from evalbook.demo import DEMO_FILES
from evalbook.evaluations.calling import execute_calls
from evalbook.evaluations.leases import hold_lease, take_sole_lease
from evalbook.experiments.conclude import conclude_if_complete
from evalbook.experiments.models import Experiment
from evalbook.experiments.schemas import ExperimentSchema
from evalbook.experiments.start import cancel_experiment, starting
from evalbook.platform.database import db
from evalbook.platform.settings import current_settings
from evalbook.reports.finish import finish_if_complete
from evalbook.rules.validation import load
from evalbook.suites.file import read_suite_file
from evalbook.suites.models import Suite, SuiteVersion
from evalbook.suites.publish import create_suite
from evalbook.targets.manage import create_target, update_target
from evalbook.targets.models import Binding

_NAME, _SUITE_FILE = "Do the longer prompts help?", "live.yaml"
_PROMPTS = ("v1", "v2", "v3")


def add(actor: Actor) -> None:
    endpoint = runpy.run_path(str(DEMO_FILES / "endpoint.py"))
    if not _has_experiment(actor):
        with endpoint["Server"](0) as server, _allowing(port := server.server_address[1]):
            threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
            try:
                _run(actor, _suite_id(actor), _bind(actor, port))
            finally:
                server.shutdown()
    # Saving calls nothing. The bindings work once the user runs the endpoint and allows its address.
    with _allowing(endpoint["PORT"]):
        _bind(actor, endpoint["PORT"])


@contextmanager
def _allowing(port: int) -> Iterator[None]:
    settings = current_settings()
    current_app.config["SETTINGS"] = replace(settings, allow_hosts=(*settings.allow_hosts, f"127.0.0.1:{port}"))
    try:
        yield
    finally:
        current_app.config["SETTINGS"] = settings


def _has_experiment(actor: Actor) -> bool:
    """One that was interrupted has lost its endpoint, so it is cancelled and does not count."""
    earlier = db.session.scalars(actor.select(Experiment).filter_by(name=_NAME, created_by=actor.name)).all()
    for experiment in earlier:
        cancel_experiment(actor, experiment)
    return any(
        all(v.evaluation.status == "completed" and not v.evaluation.undecided for v in e.variants) for e in earlier
    )


def _suite_id(actor: Actor) -> int:
    definition = read_suite_file((DEMO_FILES / _SUITE_FILE).read_bytes(), _SUITE_FILE)
    if suite := db.session.scalar(actor.select(Suite).filter_by(name=definition["name"])):
        return suite.id
    dataset = db.session.scalars(actor.select(SuiteVersion).order_by(SuiteVersion.id).limit(1)).one().dataset_version
    assert dataset is not None
    return create_suite(actor, definition | {"dataset": {"id": dataset.dataset_id, "version": dataset.number}}).suite_id


def _bind(actor: Actor, port: int) -> list[int]:
    ids = []
    for prompt in _PROMPTS:
        given = {"name": f"Sample assistant {prompt}", "url": f"http://127.0.0.1:{port}/{prompt}", "concurrency": 16}
        saved = db.session.scalar(actor.select(Binding).filter_by(name=given["name"]))
        ids.append((update_target(actor, saved, given) if saved else create_target(actor, Binding, given)).id)
    return ids


def _run(actor: Actor, suite_id: int, binding_ids: list[int]) -> None:
    variants = [
        {"name": f"Prompt {prompt}", "binding_id": one} for prompt, one in zip(_PROMPTS, binding_ids, strict=True)
    ]
    request = {"name": _NAME, "suite": {"id": suite_id}, "execution_mode": "http_target", "repeats": 3}
    with starting(actor, load(ExperimentSchema(), request | {"variants": variants})) as experiment:
        taken = [(variant.evaluation, take_sole_lease(variant.evaluation)) for variant in experiment.variants]
    with ExitStack() as held:
        leases = [(evaluation, held.enter_context(hold_lease(evaluation.id, lease))) for evaluation, lease in taken]
        for evaluation, lease_id in leases:
            execute_calls(lease_id, evaluation)
            finish_if_complete(lease_id, evaluation)
    conclude_if_complete(experiment)
