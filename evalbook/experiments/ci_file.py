"""A variant as a suite file, with which a pipeline repeats it on a machine that has no server."""

import re

from evalbook.evaluations.models import Evaluation
from evalbook.rules.values import JsonObject
from evalbook.suites.file import write_suite_file
from evalbook.targets.models import Budget
from evalbook.targets.secrets import MASK

_MASKED = re.compile(rf"(?<=[?&])([^=&#?]+)={re.escape(MASK)}")


def ci_suite_file(evaluation: Evaluation, budget: Budget | None) -> str:
    settings, dataset = evaluation.settings, evaluation.suite_version.dataset_version
    assert dataset
    # The name that its export is saved under.
    more: JsonObject = {"dataset": {"path": f"{dataset.dataset.name.replace('/', '_')}-v{dataset.number}.jsonl"}}
    models = settings.get("judges", {}) | (
        {settings["model"]["name"]: settings["model"]} if "model" in settings else {}
    )
    variables: set[str] = set()
    if models:
        more["models"] = {name: _without_secrets(model, variables) for name, model in models.items()}
        more |= {"budget_usd": budget.limit_usd} if budget else {}
    if "prompt" in settings:
        more["target"] = {key: value for key, value in settings["prompt"].items() if value}
    elif "binding" in settings:
        more["target"] = _without_secrets(settings["binding"], variables)
    if evaluation.repeats > 1:
        more["repeats"] = evaluation.repeats
    return write_suite_file(evaluation.suite_version, more)


def _without_secrets(target: JsonObject, taken: set[str]) -> JsonObject:
    """Each becomes a variable of the environment, named after its target and its place."""

    def variable(place: str) -> str:
        name = re.sub(r"^(?=\d)|[^A-Z0-9]+", "_", f"{target['name']} {place}".upper())
        # One variable for two targets would send a host the other's secret.
        while name in taken:
            name += "_2"
        taken.add(name)
        return name

    written = {key: value for key, value in target.items() if key not in ("id", "name", "has_api_key")}
    address = "url" if "url" in target else "base_url"
    written[address] = _MASKED.sub(lambda item: f"{item[1]}=${{env:{variable(item[1])}}}", target[address])
    written["headers"] = {name: f"${{env:{variable(name)}}}" for name in target["headers"]}
    written["api_key_env"] = variable("api key") if target.get("has_api_key") else None
    return {key: value for key, value in written.items() if value or key == "body"}
