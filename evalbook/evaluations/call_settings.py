"""What admission settles about an evaluation's calls, so that a mistake is refused before any is made."""

from collections.abc import Callable, Iterator
from itertools import islice

from sqlalchemy import select

from evalbook.accounts.access import Actor
from evalbook.datasets.models import Example
from evalbook.datasets.read import EXAMPLE_VALUES
from evalbook.platform.bulk import stream_rows
from evalbook.rules.refusal import invalid_field
from evalbook.rules.values import JsonObject
from evalbook.scorers.base import Sample
from evalbook.scorers.samples import example_sample
from evalbook.suites.models import SuiteVersion
from evalbook.targets.budgets import require_worst_case
from evalbook.targets.judging import judge_of
from evalbook.targets.manage import model_named
from evalbook.targets.models import Budget
from evalbook.targets.templates import Unrenderable, variables_of

_EXAMPLES_TRIED = 20


def stream_samples(version: SuiteVersion, *, every: int = 1) -> Iterator[tuple[str, Sample]]:
    examples = select(Example.position, Example.key, *EXAMPLE_VALUES).filter_by(version_id=version.dataset_version_id)
    for rows in stream_rows(examples.where((Example.position - 1) % every == 0), Example.position, page_rows=20):
        for _, key, *values in rows:
            yield key, example_sample(*values)


def require_template_fits(version: SuiteVersion, render: Callable[[JsonObject], object], field: str) -> None:
    """A name that no example has is a typo. One that only some lack makes those cases errors."""
    if version.dataset_version is None:
        raise invalid_field("suite", "This suite has no dataset, so there is nothing to send.")
    problem = None
    for every in (1, max(1, version.dataset_version.example_count // _EXAMPLES_TRIED)):
        for key, sample in islice(stream_samples(version, every=every), _EXAMPLES_TRIED):
            try:
                render(variables_of(sample, key, 1))
                return
            except Unrenderable as error:
                if error.is_too_much:
                    raise invalid_field(field, str(error), "TEMPLATE_DOES_NOT_FIT") from None
                problem = problem or str(error)
    if problem:
        raise invalid_field(field, problem, "TEMPLATE_DOES_NOT_FIT")


def pin_judges(actor: Actor, version: SuiteVersion, settings: JsonObject) -> None:
    """Copy each judge's model into `settings["judges"]`, by name."""
    if budget_id := settings.get("budget_id"):
        actor.get(Budget, budget_id)
    settings.pop("judges", None)
    for place, check in enumerate(version.checks):
        if check.runs_in == "model":
            judge = judge_of(check)
            model = model_named(actor, judge.model, f"checks.{place}.config.model").snapshot()
            if budget_id:
                require_worst_case(model)
            settings.setdefault("judges", {})[judge.model] = model
