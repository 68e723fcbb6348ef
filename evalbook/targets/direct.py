"""Calls outside an evaluation, for test requests, the playground and online scoring.

They wait for the answer, share each target's concurrency limit with evaluations, and must not be made
inside a transaction. A failure is an Answer with an `error`, or an undecided Result.
"""

import time
from collections.abc import Sequence
from uuid import uuid4

from evalbook.accounts.access import Actor
from evalbook.rules.evidence import Result
from evalbook.rules.validation import load
from evalbook.rules.values import JsonObject
from evalbook.scorers.base import Sample
from evalbook.scorers.checks import Check
from evalbook.targets.bindings import BindingEndpoint
from evalbook.targets.budgets import require_worst_case
from evalbook.targets.chat import ChatEndpoint, PromptedModel
from evalbook.targets.endpoints import Answer, Call
from evalbook.targets.judging import judge_of, prepare_judging
from evalbook.targets.manage import model_named
from evalbook.targets.models import Binding, Budget, ModelConnection
from evalbook.targets.schemas import PromptSchema
from evalbook.targets.templates import Unrenderable, variables_of
from evalbook.targets.window import Window

# How long to wait for a slot or a retry, on top of the target's own timeout.
_PATIENCE_SECONDS = 30


def make_calls(calls: Sequence[Call], *, budget_id: int | None = None) -> list[Answer]:
    """The answers, in order."""
    window, answers = Window(budget_id=budget_id), {}
    patience = _PATIENCE_SECONDS + max((call.endpoint.settings["timeout_seconds"] for call in calls), default=0)
    give_up_at = time.monotonic() + patience
    try:
        for call in calls:
            window.add(call)
        while True:
            halt = window.halt
            for call in window.advance():
                answers[call], give_up_at = call.answer, time.monotonic() + patience
            if len(answers) == len(calls) or halt or time.monotonic() > give_up_at:
                break
            window.wait()
    finally:
        window.close()
    cause = halt or f"the target stayed busy for {patience:g} s."
    return [answers.get(call) or Answer(error=f"No answer: {cause}") for call in calls]


def _run(
    source: BindingEndpoint | PromptedModel, examples: Sequence[tuple[str, Sample]], budget_id: int | None
) -> list[Answer]:
    planned: list[Call | Answer] = []
    for example_id, sample in examples:
        try:
            planned.append(source.call_for(variables_of(sample, example_id, 1), str(uuid4())))
        except Unrenderable as error:
            planned.append(Answer(error=str(error), acted=False))
    answers = iter(make_calls([item for item in planned if isinstance(item, Call)], budget_id=budget_id))
    return [next(answers) if isinstance(item, Call) else item for item in planned]


def _chat_endpoint(
    actor: Actor, name: str, budget_id: int | None, parameters: JsonObject | None = None
) -> ChatEndpoint:
    model = model_named(actor, name).snapshot()
    if budget_id:
        actor.get(Budget, budget_id)
        require_worst_case(model, parameters)
    return ChatEndpoint(model)


def run_binding(actor: Actor, binding: Binding, examples: Sequence[tuple[str, Sample]]) -> list[Answer]:
    """One call for each example id and sample. `attach_output(sample, answer.stored())` makes it ready to score."""
    actor.require("member", "call a binding")
    return _run(BindingEndpoint(binding.snapshot()), examples, None)


def run_prompt(
    actor: Actor, prompt: JsonObject, examples: Sequence[tuple[str, Sample]], *, budget_id: int | None = None
) -> list[Answer]:
    """As `run_binding`, for `{model, messages, parameters}`."""
    actor.require("member", "call a model")
    prompt = load(PromptSchema(), prompt)
    endpoint = _chat_endpoint(actor, prompt["model"], budget_id, prompt["parameters"])
    return _run(PromptedModel(endpoint, prompt), examples, budget_id)


def run_judge(
    actor: Actor,
    check: Check,
    sample: Sample,
    *,
    baseline: Sample | None = None,
    budget_id: int | None = None,
    request_id: str | None = None,
) -> Result:
    """A caller that may be restarted gives the same `request_id` each time."""
    actor.require("member", "call a judge")
    endpoint = _chat_endpoint(actor, judge_of(check).model, budget_id)
    judging, request_id = prepare_judging(check, sample, baseline), request_id or str(uuid4())
    calls = [endpoint.chat(question, f"{request_id}-{place}") for place, question in enumerate(judging.questions)]
    return judging.result(make_calls(calls, budget_id=budget_id))


def send_test_request(actor: Actor, target: Binding | ModelConnection, sample: Sample) -> Answer:
    """One attempt, never repeated. A model gets the sample's input as the user's message."""
    actor.require("admin", "send a test request")
    prompt = {"messages": [{"role": "user", "content": "{{ input }}"}], "parameters": {}}
    settings = target.snapshot()
    source = BindingEndpoint(settings) if isinstance(target, Binding) else PromptedModel(ChatEndpoint(settings), prompt)
    try:
        call = source.call_for(variables_of(sample, "test", 1), str(uuid4()))
    except Unrenderable as error:
        return Answer(error=str(error), acted=False)
    call.may_repeat = False
    return make_calls([call])[0]
