"""Calls outside an evaluation, for test requests, the playground and online scoring.

They wait for the answer, share each target's concurrency limit with evaluations, and must not be made
inside a transaction. A failure is an Answer with an `error`.
"""

import time
from collections.abc import Sequence
from contextlib import ExitStack
from uuid import uuid4

from evalbook.accounts.access import Actor
from evalbook.scorers.base import Sample
from evalbook.targets.bindings import BindingEndpoint
from evalbook.targets.chat import ChatEndpoint, PromptedModel
from evalbook.targets.endpoints import Answer, Call
from evalbook.targets.models import Binding, ModelConnection
from evalbook.targets.templates import Unrenderable, variables_of
from evalbook.targets.window import Window

# How long to wait for a slot or a retry, on top of the target's own timeout.
_PATIENCE_SECONDS = 30


def plan_call(source: BindingEndpoint | PromptedModel, example_id: str, sample: Sample) -> Call | Answer:
    """The call, or the error where the template does not fit the example."""
    try:
        return source.call_for(variables_of(sample, example_id, 1), str(uuid4()))
    except Unrenderable as error:
        return Answer(error=str(error), acted=False)


def make_calls(
    planned: Sequence[Call | Answer], *, budget_id: int | None = None, seconds: float | None = None
) -> list[Answer]:
    """The answers, in order. Without `seconds` for them all, it waits for as long as answers keep coming."""
    calls = [item for item in planned if isinstance(item, Call)]
    longest = max((call.endpoint.settings["timeout_seconds"] for call in calls), default=0)
    patience = seconds or _PATIENCE_SECONDS + longest
    # Each target has a window, so that one's bad key stops no other.
    windows = {key: Window(budget_id=budget_id) for key in dict.fromkeys(call.endpoint.key for call in calls)}
    answers: dict[Call, Answer | None] = {}
    with ExitStack() as cleanup:
        for window in windows.values():
            cleanup.callback(window.close)
        for call in calls:
            windows[call.endpoint.key].add(call)
        waiting, give_up_at = set(windows), time.monotonic() + patience
        while waiting and time.monotonic() < give_up_at:
            # Read first, so that the call which caused it is among the answers.
            halted = {key for key in waiting if windows[key].halt}
            for call in (call for key in waiting for call in windows[key].advance()):
                answers[call], give_up_at = call.answer, give_up_at if seconds else time.monotonic() + patience
            waiting &= {call.endpoint.key for call in calls if call not in answers} - halted
            if waiting:
                windows[min(waiting)].wait()
        causes = {key: window.halt or f"none came within {patience:g} s." for key, window in windows.items()}
    return [
        item
        if isinstance(item, Answer)
        else answers.get(item) or Answer(error=f"No answer: {causes[item.endpoint.key]}")
        for item in planned
    ]


def send_test_request(actor: Actor, target: Binding | ModelConnection, sample: Sample) -> Answer:
    """One attempt, never repeated. A model gets the sample's input as the user's message."""
    actor.require("admin", "send a test request")
    prompt = {"messages": [{"role": "user", "content": "{{ input }}"}], "parameters": {}}
    settings = target.snapshot()
    source = BindingEndpoint(settings) if isinstance(target, Binding) else PromptedModel(ChatEndpoint(settings), prompt)
    if isinstance(call := plan_call(source, "test", sample), Call):
        call.may_repeat = False
    return make_calls([call])[0]
