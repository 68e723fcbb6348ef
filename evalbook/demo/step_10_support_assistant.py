"""A dataset, a suite, an evaluation of each version of a prompt, and a gate on the last."""

import time

from evalbook.accounts.access import Actor
from evalbook.datasets.publish import example_records, publish_dataset
from evalbook.demo import DEMO_FILES
from evalbook.evaluations.admission import Admission
from evalbook.evaluations.admit import admit_evaluation
from evalbook.evaluations.batches import batch_from_table
from evalbook.evaluations.models import UNFINISHED
from evalbook.files.read import read_table
from evalbook.files.table import Source
from evalbook.platform.database import db
from evalbook.suites.file import read_suite_file
from evalbook.suites.models import Suite, SuiteVersion
from evalbook.suites.publish import create_suite
from evalbook.suites.read import get_suite_version

_SUITE_FILE = "support.yaml"


def add(actor: Actor) -> None:
    version = _add_suite(actor)
    for prompt in ("v1", "v2", "v3"):
        _evaluate(actor, version, prompt, "offline", f"prompt {prompt}")
    _evaluate(actor, version, "v3", "release_gate", "release of prompt v3")


def _add_suite(actor: Actor) -> SuiteVersion:
    definition = read_suite_file((DEMO_FILES / _SUITE_FILE).read_bytes(), _SUITE_FILE)
    if suite := db.session.scalar(actor.select(Suite).filter_by(name=definition["name"])):
        return get_suite_version(actor, suite.id, 1)
    source = definition["dataset"]
    with (DEMO_FILES / source["path"]).open("rb") as file:
        records = example_records(read_table(Source(source["path"], file)), source["field_map"])
        dataset = publish_dataset(actor, "Customer questions", records, note="Model-written, for a made-up shop.")
    return create_suite(actor, definition | {"dataset": {"id": dataset.dataset_id, "version": dataset.number}})


def _evaluate(actor: Actor, version: SuiteVersion, prompt: str, mode: str, label: str) -> None:
    path = DEMO_FILES / f"prompt-{prompt}.jsonl"
    with path.open("rb") as file:
        admission = Admission(
            version=version,
            mode=mode,
            subject={"assistant": "support", "prompt": prompt},
            label=label,
            outputs=batch_from_table(read_table(Source(path.name, file)), {}),
            idempotency_key=f"demo: {label}",
            request_digest=label,
        )
    evaluation = admit_evaluation(actor, admission)
    # So that reports come in the story's order. Without Redis, this process is also the one that does the work.
    while evaluation.status in UNFINISHED:
        time.sleep(0.05)
        db.session.refresh(evaluation)
