"""`evalbook.evaluate`: one evaluation from Python, on the same path as every other."""

import os
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from numbers import Integral
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from marshmallow import fields as schema_fields

from evalbook.client import Upload
from evalbook.client.shapes import Dataset
from evalbook.files.fields import EXAMPLE_FIELDS, FieldMap, FieldMapField
from evalbook.library.collector import collecting_rarely
from evalbook.library.function_calls import CheckedFunction, returning_json
from evalbook.library.function_checks import read_checks
from evalbook.library.interrupts import keeping_interrupts
from evalbook.library.own_targets import OwnFunction
from evalbook.library.place import Place, open_place
from evalbook.library.plan import Plan, Variant, read_baseline
from evalbook.library.progress_line import progress_line
from evalbook.library.python_values import as_json, write_rows
from evalbook.library.result import Result
from evalbook.library.run import Run
from evalbook.platform.settings import Settings
from evalbook.rules.refusal import Refusal, invalid_field
from evalbook.rules.validation import Name, Whole, load
from evalbook.rules.values import JsonObject
from evalbook.scorers.checks import Check
from evalbook.suites.run_schemas import RunSchema
from evalbook.suites.schemas import SuiteSchema

DEFAULT_NAME = "python"
_MOST_CONCURRENCY = 1_000
_ROWS_FILE = "evalbook-rows.jsonl"
_places: dict[object, Place] = {}
_opening = threading.Lock()


class _Options(RunSchema):
    field_map = FieldMapField(EXAMPLE_FIELDS, data_key="fields", load_default=None)
    concurrency = Whole(1, _MOST_CONCURRENCY, required=True)
    label = Name(load_default=None)
    subject = schema_fields.Dict(load_default=None)


@collecting_rarely()
@keeping_interrupts()
def evaluate(
    data: Iterable[Any] | os.PathLike[str] | str,
    target: Callable[..., Any] | None = None,
    *,
    checks: Sequence[str | Mapping[str, Any] | Callable[..., Any]],
    fields: FieldMap | None = None,
    repeats: int | None = None,
    models: Mapping[str, JsonObject] | None = None,
    budget_usd: float | None = None,
    baseline: Result | os.PathLike[str] | str | int | None = None,
    name: str | None = None,
    label: str | None = None,
    subject: JsonObject | None = None,
    concurrency: int = 8,
    project: str | None = None,
    progress: bool | None = None,
) -> Result:
    """Check the outputs of `target`, or those in `data`, and store the evaluation.

    data: a pandas data frame, dicts, or a file's path.
    target: a plain or async function from an input to its output.
    checks: scorers' names, checks as a suite file has them, and plain or async functions of `output` and any of
        `expected`, `input` and `metadata`. `{"function": f, "threshold": 0.8}` is one that returns a score.
    fields: the columns of `id`, `input`, `expected`, `output` and `repeat`, where they have other names.
    models: those that judges name, as a suite file has them: `{NAME: {base_url, model, api_key_env}}`.
    budget_usd: the most that judges may cost.
    baseline: an earlier result, a bundle's path, an evaluation's id or "label:NAME".
    name: of the suite and its dataset. By default the baseline result's, or "python".
    concurrency: how many cases' functions run at once.
    progress: by default there is a bar in a terminal and in Jupyter.

    It is stored on the server at EVALBOOK_URL, or else in the data folder. Bad input raises Refusal.
    """
    given = {"fields": fields, "repeats": repeats, "concurrency": concurrency, "label": label, "subject": subject}
    try:
        options = load(_Options(), as_json(given | {"models": models or {}, "budget_usd": budget_usd}))
    except ValueError as error:
        raise Refusal("INVALID", f"An option cannot be kept, because {error}.") from None
    if name is None:
        name = baseline.evaluation["suite"]["name"] if isinstance(baseline, Result) else DEFAULT_NAME
    definitions, functions = read_checks(checks)
    plan = Plan(name, {"name": name, "checks": definitions}, dataset_name=name)
    plan.repeats, plan.models, plan.budget_usd = options["repeats"], options["models"], options["budget_usd"]
    loaded = load(SuiteSchema(), plan.definition)["checks"]
    function = None if target is None else returning_json(target)
    # A place that has run commands keeps its sandbox.
    has_commands = any(check.get("scorer") == "command" for check in loaded)
    place = open_place(project) if has_commands else _shared_place(project)
    with TemporaryDirectory(prefix="evalbook-") as folder:
        plan.baseline = _baseline(baseline, place, Path(folder))
        dataset = _store(data, place, name, options["field_map"], Path(folder))
        if function is None and not dataset["outputs"]:
            problem = 'There are no outputs. Give a target, or name their column with fields={"output": ...}.'
            raise Refusal("NO_OUTPUTS", problem)
        plan.dataset_version, examples = dataset["version"], place.client.examples(dataset)
        if functions:
            pairs = [
                (Check(check), functions[check["config"]["key"]])
                for check in loaded
                if check.get("scorer") == "function" and check["config"]["key"] in functions
            ]
            checked = CheckedFunction(function, options["concurrency"], kept := list(examples), pairs)
            plan.repeats = plan.repeats if function else checked.repeats_for_data(plan.repeats)
            plan.variants = [Variant(name, function=checked, examples=kept)]
        elif function:
            plan.variants = [Variant(name, function=OwnFunction(function, options["concurrency"]), examples=examples)]
        admission = {"mode": "offline", "subject": options["subject"] or {}, "label": options["label"]}
        run = Run(place, plan, admission, resumable=False)
    with progress_line(progress) as show:
        run.finish(show)
    outcomes = run.outcomes()
    outcomes.deciding.notes[:0] = dataset.get("notes", [])
    return Result(outcomes)


def _shared_place(project: str | None) -> Place:
    """Opening the data folder takes a moment and starts threads, so later calls use the same one."""
    settings = frozenset(item for item in os.environ.items() if item[0].startswith("EVALBOOK_"))
    folder = Settings.from_environment().data_dir
    key = os.getpid(), project, folder, settings
    with _opening:
        was_removed = key in _places and _places[key].activates_versions and not folder.exists()
        if key not in _places or was_removed:
            _places[key] = open_place(project)
        return _places[key]


def _baseline(given: object, place: Place, folder: Path) -> int | str | Path | None:
    if isinstance(given, Result):
        # An id means another evaluation in another place.
        if given.client is place.client:
            return given.evaluation["id"]
        return given.save_bundle(folder / "baseline.zip")
    if given is None:
        return None
    # As a data frame gives it.
    if isinstance(given, Integral) and not isinstance(given, bool):
        return int(given)
    if not isinstance(given, str | os.PathLike) or not str(given).strip():
        raise invalid_field("baseline", "Give a result, a bundle's path, an evaluation's id or \"label:NAME\".")
    baseline = read_baseline(given) if isinstance(given, str) else Path(given)
    return Upload.of(baseline.expanduser()).path if isinstance(baseline, Path) else baseline


def _store(data: Any, place: Place, name: str, fields: FieldMap | None, folder: Path) -> Dataset:
    def upload(path: Path) -> Dataset:
        return place.client.upload_dataset(name, {"file": Upload.of(path)}, fields=fields)

    if isinstance(data, str | os.PathLike):
        return upload(Path(data).expanduser())
    try:
        dataset = upload(write_rows(data, folder / _ROWS_FILE))
    except Refusal as refusal:
        problems = {_about_rows(field): list(map(_about_rows, texts)) for field, texts in refusal.fields.items()}
        raise Refusal(refusal.code, _about_rows(refusal.message), status=refusal.status, fields=problems) from None
    dataset["notes"] = list(map(_about_rows, dataset.get("notes", [])))
    return dataset


def _about_rows(message: str) -> str:
    """The caller gave rows, and knows nothing of the file that they travel in."""
    worded = message.replace(f"{_ROWS_FILE}, line ", "the data, row ").replace(_ROWS_FILE, "the data")
    return f"T{worded[1:]}" if message.startswith(_ROWS_FILE) else worded
