"""Storing a plan's dataset and suite, unless they are there already."""

from evalbook.client import Client
from evalbook.client.shapes import Dataset, Suite
from evalbook.library.place import Place
from evalbook.library.plan import Plan
from evalbook.rules.refusal import Refusal
from evalbook.rules.values import JsonObject, excerpt


def pin_suite(place: Place, plan: Plan, admission: JsonObject) -> tuple[Suite, list[str]]:
    """Returns the version to run, and notes on what was decided."""
    client, notes = place.client, []
    # Asked first, so that a wrong address or key is found before a large upload.
    suite = client.find_suite(plan.suite_name)
    if plan.definition:
        dataset = _dataset(client, plan)
        _require_outputs(plan, plan.definition["checks"], dataset, admission)
        reference = dataset and {"id": dataset["id"], "version": dataset["version"]}
        suite = _publish(client, suite, plan.definition | {"dataset": reference})
        notes += dataset.get("notes", []) if dataset else []
        if place.activates_versions:
            client.activate(suite)
        elif suite["version"] != suite["active_version"]:
            notes.append(f"The active version of the suite is still {suite['active_version']}.")
    elif suite:
        _require_outputs(plan, suite["checks"], suite["dataset"], admission)
    else:
        raise _unknown("suite", plan.suite_name)
    if any(check.get("scorer") == "command" for check in suite["checks"]):
        place.expect_commands()
    return suite, notes


def _dataset(client: Client, plan: Plan) -> Dataset | None:
    if plan.dataset_name is None:
        return None
    if plan.dataset:
        return client.upload_dataset(plan.dataset_name, plan.dataset.uploads(), **plan.dataset.options())
    if stored := client.find_dataset(plan.dataset_name, plan.dataset_version):
        return stored
    raise _unknown("dataset", plan.dataset_name)


def _publish(client: Client, existing: Suite | None, definition: JsonObject) -> Suite:
    if existing is None:
        try:
            return client.create_suite(definition)
        except Refusal as refusal:
            # Another run may have made it a moment ago.
            if refusal.code != "NAME_TAKEN" or not (existing := client.find_suite(definition["name"])):
                raise
    return client.add_suite_version(existing["id"], definition, activate=False)


def _require_outputs(plan: Plan, checks: list[JsonObject], dataset: Dataset | None, admission: JsonObject) -> None:
    """The API would wait for batches, and nobody is going to send any."""
    is_commit = admission["subject"].get("kind") == "repository_change"
    if is_commit and any(variant.target or variant.function for variant in plan.variants):
        raise Refusal("INVALID", "A commit is checked by commands, so the suite file cannot have a target.")
    if (
        plan.outputs
        or (plan.variants and dataset)
        or is_commit
        or all(check.get("scope") == "subject" for check in checks)
    ):
        return
    if dataset is None:
        problem = "The suite has checks of examples, but no dataset. Add one."
    elif admission["mode"] == "release_gate":
        problem = "A release gate never takes its outputs from the dataset. Give --outputs FILE."
    elif not dataset["outputs"]:
        problem = (
            "There are no outputs to score. Give --outputs FILE or a target, or name the dataset's column with them."
        )
    else:
        return
    raise Refusal("NO_OUTPUTS", problem)


def _unknown(what: str, name: str) -> Refusal:
    return Refusal("NOT_FOUND", f"This project has no {what} named {excerpt(name)}.", status=404)
