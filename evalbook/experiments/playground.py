"""Trying prompts on a few examples with a suite's checks, while the person waits. Nothing is stored."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass, field
from itertools import islice
from uuid import uuid4

from evalbook.accounts.access import Actor
from evalbook.datasets.models import Example
from evalbook.datasets.read import select_examples
from evalbook.evaluations.call_settings import pin_judges, stream_samples
from evalbook.evaluations.settle import outcome_of
from evalbook.experiments.plan import about_variant
from evalbook.platform.bulk import fetch_rows
from evalbook.rules.evidence import Result
from evalbook.rules.refusal import Refusal, invalid_field
from evalbook.rules.validation import load, text_id
from evalbook.rules.values import JsonObject, excerpt
from evalbook.scorers.base import Sample, Score
from evalbook.scorers.checks import Check, assurance_over
from evalbook.scorers.samples import attach_output, example_sample
from evalbook.suites.models import SuiteVersion
from evalbook.targets.chat import ChatEndpoint, PromptedModel
from evalbook.targets.direct import make_calls, plan_call
from evalbook.targets.endpoints import Answer, Call
from evalbook.targets.judging import judge_of, prepare_judging
from evalbook.targets.manage import model_named
from evalbook.targets.schemas import PromptSchema

MOST_PROMPTS, MOST_EXAMPLES, MOST_CALLS = 4, 10, 200
USUAL_EXAMPLES = 3
_PROMPT_SECONDS, _JUDGE_SECONDS = 60, 30
# A run holds one of its web process's threads, so only a few may.
_RUNS = threading.BoundedSemaphore(2)
_NEEDS_A_RUNNER = Score.unsupported("A command runs only in an evaluation.")


@dataclass
class Cell:
    """What one prompt made of one example."""

    sample: Sample
    answer: Answer
    results: dict[str, Result] = field(default_factory=dict)
    judge_answers: list[Answer] = field(default_factory=list)


@dataclass
class Column:
    cells: list[Cell]

    def statuses(self, check_id: str) -> list[str]:
        return [cell.results[check_id].status for cell in self.cells if check_id in cell.results]

    @property
    def passed(self) -> int:
        return sum(outcome_of(cell.results) == "pass" for cell in self.cells)

    def tokens(self, name: str) -> int | None:
        counts = [(cell.answer.usage or {}).get(name) for cell in self.cells if cell.answer.acted]
        return None if None in counts else sum(count or 0 for count in counts)

    @property
    def costs(self) -> list[float | None]:
        """Of each call that may have been charged, judges included."""
        answers = (answer for cell in self.cells for answer in (cell.answer, *cell.judge_answers))
        return [answer.cost_usd for answer in answers if answer.acted]

    @property
    def cost_usd(self) -> float | None:
        return None if None in self.costs else sum(cost or 0 for cost in self.costs)

    @property
    def mean_latency_ms(self) -> float | None:
        times = [cell.answer.latency_ms for cell in self.cells if cell.answer.latency_ms and not cell.answer.error]
        return sum(times) / len(times) if times else None


@dataclass
class Run:
    examples: list[tuple[str, Sample]]
    checks: list[Check]
    columns: list[Column]

    @property
    def costs(self) -> list[float | None]:
        return [cost for column in self.columns for cost in column.costs]


def run_prompts(
    actor: Actor, version: SuiteVersion, prompts: Sequence[tuple[str, JsonObject]], example_ids: Sequence[str]
) -> Run:
    """With no ids, on the first few examples. A judge that compares takes the first prompt as its baseline."""
    actor.require("admin", "use the playground")
    examples, checks = _examples(version, example_ids), [check for check in version.checks if check.scope == "case"]
    judge_calls = sum(1 + judge_of(check).compares for check in checks if check.runs_in == "model")
    if not 1 <= len(prompts) <= MOST_PROMPTS or len(prompts) * len(examples) * (1 + judge_calls) > MOST_CALLS:
        problem = (
            f"A run takes 1 to {MOST_PROMPTS} prompts and at most {MOST_CALLS} calls. For more, start an experiment."
        )
        raise invalid_field("examples", problem, "TOO_LARGE")
    pinned: JsonObject = {}
    pin_judges(actor, version, pinned)
    judges = {name: _endpoint(model, _JUDGE_SECONDS) for name, model in pinned.get("judges", {}).items()}
    with _one_of_few():
        planned = []
        for place, (name, prompt) in enumerate(prompts):
            with about_variant(place, name):
                planned.append(_plan(actor, prompt, examples))
        answers = iter(make_calls([item for column in planned for item in column], seconds=_PROMPT_SECONDS))
        columns = [Column([_cell(sample, next(answers)) for _, sample in examples]) for _ in planned]
        _score(columns, checks, judges)
    return Run(examples, checks, columns)


def _examples(version: SuiteVersion, ids: Sequence[str]) -> list[tuple[str, Sample]]:
    if version.dataset_version_id is None:
        raise invalid_field("suite_id", "This suite has no dataset, so there is nothing to send.")
    if not ids:
        return list(islice(stream_samples(version), USUAL_EXAMPLES))
    if len(ids) > MOST_EXAMPLES:
        raise invalid_field("examples", f"Name at most {MOST_EXAMPLES}. For more, start an experiment.", "TOO_LARGE")
    try:
        keys = list(dict.fromkeys(map(text_id, ids)))
    except ValueError as error:
        raise invalid_field("examples", f"{str(error).capitalize()}.") from None
    rows = fetch_rows(select_examples(version.dataset_version_id).where(Example.key.in_(keys)))
    found = {key: example_sample(*values) for _, key, *values in rows}
    for key in (key for key in keys if key not in found):
        raise invalid_field("examples", f"The suite's dataset has no example {excerpt(key)}.")
    return [(key, found[key]) for key in keys]


@contextmanager
def _one_of_few() -> Iterator[None]:
    if not _RUNS.acquire(blocking=False):
        raise Refusal("PLAYGROUND_BUSY", "Other playground runs are under way. Try again in a moment.", status=429)
    try:
        yield
    finally:
        _RUNS.release()


def _endpoint(model: JsonObject, seconds: float) -> ChatEndpoint:
    return ChatEndpoint(model | {"timeout_seconds": min(model["timeout_seconds"], seconds)})


def _plan(actor: Actor, given: JsonObject, examples: list[tuple[str, Sample]]) -> list[Call | Answer]:
    prompt = load(PromptSchema(), given)
    model = model_named(actor, prompt["model"]).snapshot()
    source = PromptedModel(_endpoint(model, _PROMPT_SECONDS), prompt)
    planned = [plan_call(source, key, sample) for key, sample in examples]
    if isinstance(planned[0], Answer) and not any(isinstance(item, Call) for item in planned):
        raise invalid_field("messages", str(planned[0].error), "TEMPLATE_DOES_NOT_FIT")
    return planned


def _cell(example: Sample, answer: Answer) -> Cell:
    cell = Cell(copy(example), answer)
    attach_output(cell.sample, cell.answer.stored())
    return cell


def _score(columns: list[Column], checks: list[Check], judges: dict[str, ChatEndpoint]) -> None:
    asked = []
    for column in columns:
        for cell, baseline in zip(column.cells, columns[0].cells, strict=True):
            for check in (check for check in checks if check.applies_to(cell.sample)):
                if check.runs_in == "worker":
                    cell.results[check.id] = check.apply(cell.sample)
                elif check.runs_in == "runner":
                    cell.results[check.id] = check.result(_NEEDS_A_RUNNER, assurance_over(cell.sample.assurance))
                elif cell is not baseline or not judge_of(check).compares:
                    judging, judge = prepare_judging(check, cell.sample, baseline.sample), judges[judge_of(check).model]
                    asked.append(
                        (cell, judging, [judge.chat(question, str(uuid4())) for question in judging.questions])
                    )
    verdicts = iter(make_calls([call for *_, calls in asked for call in calls], seconds=_JUDGE_SECONDS))
    for cell, judging, calls in asked:
        answers = [next(verdicts) for _ in calls]
        cell.results[judging.check.id] = judging.result(answers)
        cell.judge_answers += answers
