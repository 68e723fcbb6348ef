"""Saving a conversion as a dataset and a suite."""

from evalbook.accounts.access import Actor
from evalbook.datasets.publish import publish_dataset
from evalbook.rules.validation import load
from evalbook.suites.importing.conversion import Conversion
from evalbook.suites.models import SuiteVersion
from evalbook.suites.publish import create_suite, require_publishable
from evalbook.suites.schemas import SuiteSchema


def publish_conversion(actor: Actor, name: str, conversion: Conversion) -> SuiteVersion:
    definition = load(SuiteSchema(), {"name": name, "checks": conversion.definitions()})
    require_publishable(actor, definition, None)
    dataset = publish_dataset(actor, name, conversion.records(), note="Imported with its suite")
    return create_suite(actor, definition | {"dataset": {"id": dataset.dataset_id, "version": dataset.number}})
