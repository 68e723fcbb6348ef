"""From a loaded ExperimentSchema to an admission for each variant. Nothing is stored."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from evalbook.accounts.access import Actor
from evalbook.evaluations.admission import Admission
from evalbook.evaluations.admit import prepare_admission
from evalbook.evaluations.baselines import with_baseline
from evalbook.evaluations.batches import OutputBatch, batch_from_request
from evalbook.evaluations.estimate import Estimate, estimate_admission
from evalbook.evaluations.read import get_evaluation
from evalbook.experiments.earlier_outputs import batch_from_evaluation
from evalbook.experiments.schemas import FIELDS_OF_MODE, VariantSchema
from evalbook.rules.limits import MAX_NAME_CHARACTERS
from evalbook.rules.refusal import Refusal, invalid_field
from evalbook.rules.values import JsonObject
from evalbook.suites.models import SuiteVersion
from evalbook.suites.read import get_suite_version
from evalbook.targets.budgets import require_worst_case

_OWN_FIELDS = {*VariantSchema().fields, "file", "fields", "sheet", "encoding"}


def name_of(request: JsonObject) -> str:
    return request["name"] or " vs ".join(variant["name"] for variant in request["variants"])[:MAX_NAME_CHARACTERS]


@contextmanager
def about_variant(index: int, name: str) -> Iterator[None]:
    """Make a refusal say which variant it is about, unless it is about what they share."""
    try:
        yield
    except Refusal as refusal:
        if refusal.fields and not any(field.partition(".")[0] in _OWN_FIELDS for field in refusal.fields):
            raise
        fields = {f"variants.{index}.{field}": problems for field, problems in refusal.fields.items()}
        fields = fields or {f"variants.{index}": [refusal.message]}
        raise Refusal(
            refusal.code, f"Variant “{name}”: {refusal.message}", status=refusal.status, fields=fields
        ) from None


def plan_experiment(actor: Actor, request: JsonObject) -> list[Admission]:
    actor.require("admin", "start an experiment")
    version = get_suite_version(actor, request["suite"]["id"], request["suite"]["version"])
    if version.dataset_version is None:
        raise invalid_field("suite", "This suite has no dataset, so there are no examples to compare on.")
    admissions = []
    for index, variant in enumerate(request["variants"]):
        with about_variant(index, variant["name"]):
            admission = _admission(actor, version, request, variant)
            settings = prepare_admission(actor, admission).settings
        if request["budget_usd"] is not None:
            _require_enforceable(settings)
        admission = with_baseline(actor, admission, None if index else request["baseline"])
        # Set last, so that it does not count as a label that an admin chose.
        label = variant["label"] or f"{name_of(request)[:100]}: {variant['name']}"[:MAX_NAME_CHARACTERS]
        admissions.append(replace(admission, label=label))
    return admissions


def estimate_experiment(actor: Actor, request: JsonObject) -> Estimate:
    each = [
        estimate_admission(actor, admission, has_baseline=index > 0)
        for index, admission in enumerate(plan_experiment(actor, request))
    ]
    costs = [one.cost_usd for one in each if one.cost_usd is not None]
    return Estimate(
        sum(one.target_calls for one in each),
        sum(one.judge_calls for one in each),
        sum(costs) if len(costs) == len(each) else None,
    )


def _admission(actor: Actor, version: SuiteVersion, request: JsonObject, variant: JsonObject) -> Admission:
    execution_mode = request["execution_mode"]
    for needed, names in FIELDS_OF_MODE.items():
        for name in names:
            if needed != execution_mode and variant[name] is not None:
                problem = f"This belongs to execution_mode {needed}, not to {execution_mode}."
                raise invalid_field(name, problem, "EXECUTION_MODE_MISMATCH")
    prompt = {name: variant[name] for name in FIELDS_OF_MODE["managed_prompt"] if variant[name] is not None}
    return Admission(
        version=version,
        subject=variant["subject"],
        label=variant["label"],
        outputs=_outputs(actor, version, request, variant) if execution_mode == "existing_outputs" else None,
        more=variant["more"],
        binding_id=variant["binding_id"],
        settings={"prompt": prompt} if execution_mode == "managed_prompt" else {},
        **{name: request[name] for name in ("mode", "execution_mode", "repeats", "deadline")},
    )


def _outputs(actor: Actor, version: SuiteVersion, request: JsonObject, variant: JsonObject) -> OutputBatch:
    outputs, earlier_id = variant["outputs"], variant["evaluation_id"]
    if variant["more"] and outputs is earlier_id is None:
        outputs = []
    if (outputs is None) == (earlier_id is None):
        problem = "The execution mode existing_outputs needs outputs or an earlier evaluation, and not both."
        raise invalid_field("outputs", problem, "EXECUTION_MODE_MISMATCH")
    if earlier_id:
        return batch_from_evaluation(get_evaluation(actor, earlier_id), version, request["repeats"])
    batch = outputs if isinstance(outputs, OutputBatch) else batch_from_request(outputs)
    # Trying the join here lets its refusal name the variant. Rows are refused later, so their places name it too.
    next(batch.joined(version.dataset_version), None)
    place = batch.records.place
    batch.records = replace(batch.records, place=lambda number: f"Variant “{variant['name']}”, {place(number)}")
    return batch


def _require_enforceable(settings: JsonObject) -> None:
    if "model" in settings:
        require_worst_case(settings["model"], settings["prompt"]["parameters"])
    for judge in settings.get("judges", {}).values():
        require_worst_case(judge)
