"""How many calls an evaluation would make, and what they might cost, before it is admitted."""

from collections.abc import Iterator
from contextlib import suppress
from copy import copy
from dataclasses import dataclass

from evalbook.accounts.access import Actor
from evalbook.evaluations.admission import Admission
from evalbook.evaluations.admit import prepare_admission
from evalbook.evaluations.call_settings import stream_samples
from evalbook.evaluations.dispatch import CALLING_MODES
from evalbook.rules.values import JsonObject, as_text
from evalbook.scorers.base import Sample, Score
from evalbook.scorers.checks import Check
from evalbook.scorers.samples import trace_sample
from evalbook.targets.chat import cost_of, render_messages, token_cap
from evalbook.targets.judging import judge_of
from evalbook.targets.templates import Unrenderable, variables_of

_EXAMPLES_READ = 500
_CHARACTERS_PER_TOKEN = 4
_LIKELY_OUTPUT_TOKENS, _LIKELY_VERDICT_TOKENS = 200, 60


@dataclass(frozen=True)
class Estimate:
    """Without retries. `cost_usd` is a rough figure for model calls, and None if one of the models has no prices."""

    target_calls: int
    judge_calls: int
    cost_usd: float | None

    @property
    def calls(self) -> int:
        return self.target_calls + self.judge_calls


def estimate_admission(actor: Actor, admission: Admission, *, has_baseline: bool = False) -> Estimate:
    """Refuses what admission would refuse, and stores nothing. `has_baseline` is for one that is yet to be admitted."""
    source = prepare_admission(actor, admission)
    settings, version = source.settings, admission.version
    examples = version.dataset_version.example_count if version.dataset_version else 0
    samples = list(stream_samples(version, every=examples // _EXAMPLES_READ + 1))
    if admission.trace_ids:
        examples, samples = len(admission.trace_ids), [("trace", trace_sample())]
    scale = examples * source.repeats / max(1, len(samples))
    calls_target = source.admission.execution_mode in CALLING_MODES
    judges = [
        check
        for check in version.checks
        if check.runs_in == "model" and (has_baseline or admission.baseline or not judge_of(check).compares)
    ]
    target_calls = 0
    prompt_costs: list[float | None] = []
    judge_costs: list[float | None] = []
    for key, sample in samples:
        if calls_target and any(check.applies_to(sample) for check in version.checks):
            target_calls += 1
            if source.admission.execution_mode == "managed_prompt":
                with suppress(Unrenderable):
                    messages = render_messages(settings["prompt"], variables_of(sample, key, 1))
                    parameters = settings["prompt"]["parameters"]
                    prompt_costs.append(_likely_cost(settings["model"], messages, _LIKELY_OUTPUT_TOKENS, parameters))
        judge_costs += _judge_costs(judges, sample, settings)
    known = [cost for cost in prompt_costs + judge_costs if cost is not None]
    cost = sum(known) * scale if len(known) == len(prompt_costs) + len(judge_costs) else None
    return Estimate(round(target_calls * scale), round(len(judge_costs) * scale), cost)


def _judge_costs(judges: list[Check], example: Sample, settings: JsonObject) -> Iterator[float | None]:
    sample = copy(example)
    sample.output = "x" * _CHARACTERS_PER_TOKEN * _LIKELY_OUTPUT_TOKENS
    for check in (check for check in judges if check.applies_to(sample)):
        judge = judge_of(check)
        questions = judge.ask(sample, sample.output if "context" in check.definition else None, sample.output)
        for question in [] if isinstance(questions, Score) else questions:
            yield _likely_cost(settings["judges"][judge.model], question, _LIKELY_VERDICT_TOKENS, {})


def _likely_cost(model: JsonObject, messages: list[JsonObject], tokens: int, parameters: JsonObject) -> float | None:
    if not model["prices"]:
        return None
    output_tokens = min(tokens, token_cap(model["parameters"] | parameters) or tokens)
    return cost_of(model["prices"], len(as_text(messages)) // _CHARACTERS_PER_TOKEN, output_tokens)
