"""Calling a target from this process for each case that has no output yet, and submitting what it answers."""

import threading
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import Future
from itertools import islice
from uuid import UUID, uuid5

from evalbook.client import Client
from evalbook.client.shapes import Case, Evaluation, Example, Output
from evalbook.library.own_targets import OwnFunction, OwnTarget
from evalbook.library.text import warn
from evalbook.library.wait import ShowProgress
from evalbook.platform.bulk import chunks
from evalbook.rules.values import JsonObject, encode
from evalbook.scorers.base import Sample
from evalbook.scorers.checks import Check
from evalbook.targets.endpoints import Answer
from evalbook.targets.templates import Unrenderable, variables_of
from evalbook.targets.window import TICK_SECONDS, Line, Window

_PAGE = 1_000
_SUBMIT_EVERY_SECONDS = 0.5


class _OwnWindow(Window):
    """Retries and slows down as any does, but shares its limit with nobody, and so needs no database."""

    def negotiate(self, line: Line) -> None:
        with line.callers.changed:
            line.callers.ready += line.unfunded
        line.unfunded.clear()
        line.callers.allow(line.limit)

    def wait(self) -> None:
        self._woken.wait(TICK_SECONDS)

    def close(self) -> None:
        for line in self._lines.values():
            line.callers.close()

    @property
    def is_idle(self) -> bool:
        return not any(line.callers.under_way for line in self._lines.values())


def waiting_cases(
    client: Client, evaluation: Evaluation, checks: list[Check], examples: Iterable[Example] | None
) -> Iterator[JsonObject]:
    """The variables of each case that needs an output. With `examples`, none has one yet."""
    cases: Iterable[tuple[Case | Example, str, int]]
    if examples is None:
        waiting = client.cases(evaluation["id"], page_size=_PAGE, state="waiting")
        cases = ((case, case["example_id"], case["repeat"]) for case in waiting)
    else:
        repeats = range(1, evaluation["repeats"] + 1)
        cases = ((example, example["id"], repeat) for example in examples for repeat in repeats)
    # A case does not show its example's own checks, so with such a check any case may be needed.
    all_needed = any(check.rule is None or not (check.where or check.scope == "subject") for check in checks)
    for values, example_id, repeat in cases:
        sample = Sample(input=values["input"], metadata=values["metadata"])
        if all_needed or any(check.applies_to(sample) for check in checks):
            yield variables_of(sample, example_id, repeat)


class OwnCalls:
    """`token` makes the request ids, so a resumed run gives the same one."""

    def __init__(
        self, client: Client, evaluation_id: int, target: OwnTarget, cases: Iterator[JsonObject], token: UUID
    ) -> None:
        self._client, self._evaluation_id, self._target = client, evaluation_id, target
        self._cases, self._token = cases, token
        self._window, self._stopping = _OwnWindow(), threading.Event()
        self._awaited: dict[tuple[str, int], None] = {}
        self._unsent: list[Output] = []

    def run(self, show: ShowProgress) -> None:
        """On an interrupt, calls under way are awaited and submitted before it is raised. A second does not wait."""
        ended: Future[None] = Future()

        # In a thread, so that no interrupt lands between getting an answer and submitting it.
        def work() -> None:
            try:
                self._call_all(show)
            except BaseException as error:
                ended.set_exception(error)
            else:
                ended.set_result(None)
            finally:
                self._window.close()

        try:
            threading.Thread(target=work, daemon=True).start()
            ended.result()
        except KeyboardInterrupt:
            self._stopping.set()
            self._window.close()
            warn("Waiting for the calls under way. Interrupt again to leave at once.")
            ended.result()
            raise

    def _call_all(self, show: ShowProgress) -> None:
        window, cases, submitted_at = self._window, self._cases, time.monotonic()
        while not (self._stopping.is_set() or window.halt):
            if len(self._awaited) > _PAGE // 2 or not self._add(list(islice(cases, _PAGE))):
                if not self._awaited:
                    break
                window.wait()
            self._collect()
            is_due = len(self._unsent) >= 2 * _PAGE or time.monotonic() - submitted_at > _SUBMIT_EVERY_SECONDS
            if self._unsent and is_due:
                self._submit(show)
                submitted_at = time.monotonic()
        window.close()
        while not window.is_idle:
            window.wait()
            self._collect()
        self._collect()
        if halt := window.halt:
            not_called = Answer(error=f"Not called: {halt}")
            for name in [*self._awaited, *((case["example_id"], case["repeat"]) for case in cases)]:
                self._keep(name, not_called)
        self._submit(show)
        if halt or not self._stopping.is_set():
            self._client.submit_outputs(self._evaluation_id, [])

    def _add(self, cases: list[JsonObject]) -> bool:
        for variables in cases:
            name = variables["example_id"], variables["repeat"]
            try:
                call = self._target.call_for(variables, self._request_id(name))
            except Unrenderable as error:
                self._keep(name, Answer(error=str(error)))
                continue
            call.purpose, self._awaited[name] = name, None
            self._window.add(call)
        return bool(cases)

    def _request_id(self, name: tuple[str, int]) -> str:
        """A function is told none."""
        is_function = isinstance(self._target, OwnFunction)
        return "" if is_function else str(uuid5(self._token, encode([self._evaluation_id, *name])))

    def _collect(self) -> None:
        for call in self._window.advance():
            assert call.answer is not None
            del self._awaited[call.purpose]
            self._keep(call.purpose, call.answer)

    def _keep(self, name: tuple[str, int], answer: Answer) -> None:
        output: Output = {"example_id": name[0], "repeat": name[1], "latency_ms": answer.latency_ms}
        if answer.error:
            output["error"] = answer.error
        else:
            output["output"], output["output_metadata"] = answer.output, answer.output_metadata
        self._unsent.append(output)

    def _submit(self, show: ShowProgress) -> None:
        unsent, self._unsent = self._unsent, []
        for batch in chunks(unsent, lambda output: 4 * len(encode(output))):
            show(self._client.submit_outputs(self._evaluation_id, batch, more=True)["progress"])
