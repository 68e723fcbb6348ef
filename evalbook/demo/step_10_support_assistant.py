"""A dataset, a suite, an evaluation of each version of a prompt, and a gate on the last."""

import time
from dataclasses import replace

from evalbook.accounts.access import Actor
from evalbook.datasets.publish import example_records, publish_dataset
from evalbook.demo import DEMO_FILES
from evalbook.evaluations.admission import Admission
from evalbook.evaluations.admit import admit_evaluation
from evalbook.evaluations.batches import batch_from_table
from evalbook.evaluations.models import UNFINISHED, Evaluation
from evalbook.files.fields import FieldMap
from evalbook.files.read import read_table
from evalbook.files.table import Source
from evalbook.platform.database import db
from evalbook.suites.file import read_suite_file
from evalbook.suites.models import Suite, SuiteVersion
from evalbook.suites.publish import create_suite
from evalbook.suites.read import get_suite_version


def add(actor: Actor) -> None:
    version = add_suite(actor, "support.yaml", "Customer questions", "Model-written, for a made-up shop.")
    runs = [(prompt, "offline", f"prompt {prompt}") for prompt in ("v1", "v2", "v3")]
    for prompt, mode, label in (*runs, ("v3", "release_gate", "release of prompt v3")):
        admission = Admission(
            version=version, mode=mode, subject={"assistant": "support", "prompt": prompt}, label=label
        )
        evaluate_once(actor, admission, f"prompt-{prompt}.jsonl", {})


def add_suite(actor: Actor, suite_file: str, dataset_name: str, note: str) -> SuiteVersion:
    definition = read_suite_file((DEMO_FILES / suite_file).read_bytes(), suite_file)
    if suite := db.session.scalar(actor.select(Suite).filter_by(name=definition["name"])):
        return get_suite_version(actor, suite.id, 1)
    source = definition["dataset"]
    with (DEMO_FILES / source["path"]).open("rb") as file:
        records = example_records(read_table(Source(source["path"], file)), source["field_map"])
        dataset = publish_dataset(actor, dataset_name, records, note=note)
    return create_suite(actor, definition | {"dataset": {"id": dataset.dataset_id, "version": dataset.number}})


def evaluate_once(actor: Actor, admission: Admission, outputs_file: str, fields: FieldMap) -> Evaluation:
    """Its label tells a repeat."""
    with (DEMO_FILES / outputs_file).open("rb") as file:
        outputs = batch_from_table(read_table(Source(outputs_file, file)), fields)
    key = f"demo: {admission.label}"
    evaluation = admit_evaluation(actor, replace(admission, outputs=outputs, idempotency_key=key, request_digest=key))
    # So that reports come in the story's order. Without Redis, this process is also the one that does the work.
    while evaluation.status in UNFINISHED:
        time.sleep(0.05)
        db.session.refresh(evaluation)
    return evaluation
