"""A mixed load from clients that behave as good ones do: they retry, and note what was acknowledged."""

import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from pathlib import Path
from threading import Event
from typing import Any

import requests

from drill.far_ends import Flap, answer_as_judge, answer_as_target, flapping_endpoint
from examples.codebook.inbox import EVENTS_PATH
from tests.support import spans
from tests.support.api import Api, as_outputs
from tests.support.peer import CodeBook
from tests.support.runner import Repository, command

PATIENCE_SECONDS = 90
# A client starts its next evaluation when the last has ended, or after this long.
_FOLLOW_SECONDS = 4
_BATCH, _BATCHES, _CALLS, _TRACES_AT_ONCE, _SPANS_IN_TRACE = 200, 3, 60, 2, 10
_TRY_AGAIN = ("BUSY", "BATCH_ABANDONED")


@dataclass
class Asked:
    """An evaluation that the server acknowledged."""

    kind: str
    # Whether its outputs or its commit deserve a pass.
    good: bool
    id: int
    outputs: dict[str, str] = field(default_factory=dict)
    # Finished cases as they were first seen, while the evaluation ran.
    seen: dict[str, Any] = field(default_factory=dict)


class Load:
    def __init__(self, api: Api, folder: Path, cleanup: ExitStack) -> None:
        self.api, self.target_flap, self.receiver_flap = api, Flap(), Flap()
        self.asked: list[Asked] = []
        self.spans: dict[str, set[str]] = {}
        self.surprises: list[str] = []
        self.retries, self._numbers, self._ending = 0, count(1), Event()
        self._pool = cleanup.enter_context(ThreadPoolExecutor(8))
        cleanup.callback(self._ending.set)
        self._clients: list[Future[None]] = []

        self.target = flapping_endpoint(self.target_flap, answer_as_target)
        self.judge = flapping_endpoint(self.target_flap, answer_as_judge)
        self.codebook = CodeBook(api)
        self.codebook.inbox.routes[EVENTS_PATH] = lambda _: (self.receiver_flap.status(), {})
        for close in (self.target.stop, self.judge.stop, self.codebook.inbox.close):
            cleanup.callback(close)
        self._binding = self.target.binding(api, concurrency=4)
        self.judge.model(api, "judge", concurrency=4)

        contains = {"id": "answer", "scorer": "contains"}
        judge = {"id": "judged", "scorer": "judge", "config": {"model": "judge", "rubric": "correctness"}}
        self._submitted = api.create_suite(_answers(_BATCH * _BATCHES), [contains, {"id": "f1", "scorer": "token_f1"}])
        self._judged = api.create_suite(_answers(_CALLS), [judge])
        self._called = {good: api.create_suite(_examples(good), [contains]) for good in (True, False)}
        self._gated = api.create_suite(checks=[command("sleep 0.3; grep -q good state")], modes=["release_gate"])
        repository = Repository(folder / "repository", api)
        commits = {good: repository.commit({"state": "good" if good else "bad"}) for good in (True, False)}
        self._subjects = {good: repository.subject(commit) for good, commit in commits.items()}
        self._kinds = (self._submit, self._call_target, self._ask_judge, self._gate)

    def ask_each_once(self) -> list[Asked]:
        return list(self._pool.map(lambda ask, good: ask(good), self._kinds * 2, [True] * 4 + [False] * 4))

    def begin(self) -> None:
        clients = [*(partial(self._keep_asking, ask) for ask in self._kinds), self._keep_sending_spans]
        self._clients = [self._pool.submit(client) for client in clients]

    def end(self) -> None:
        """Each client finishes the request that it is in."""
        self._ending.set()
        self.surprises += [f"A client gave up: {error}" for client in self._clients if (error := client.exception())]

    def _keep_asking(self, ask: Callable[[bool], Asked]) -> None:
        good = True
        while not self._ending.is_set():
            asked, leave_at, good = ask(good), time.monotonic() + _FOLLOW_SECONDS, not good
            while not self._ending.wait(0.5) and time.monotonic() < leave_at:
                page = self._request("GET", f"evaluations/{asked.id}/cases")["items"]
                finished = (case for case in page if case["state"] in ("pass", "fail", "undecided"))
                asked.seen = {case["example_id"]: case for case in finished} | asked.seen
                if self._request("GET", f"evaluations/{asked.id}")["verdict"]:
                    break

    def _keep_sending_spans(self) -> None:
        while not self._ending.wait(0.4):
            traces = [spans.new_trace_id() for _ in range(_TRACES_AT_ONCE)]
            sent = [spans.root(trace_id, "An answer") for trace_id in traces]
            sent += [spans.span(trace_id) for trace_id in traces for _ in range(_SPANS_IN_TRACE - 1)]
            answer = self._insist(partial(spans.post_otlp, self.api, json=spans.export_request(sent)))
            assert answer == {}, answer
            for span in sent:
                self.spans.setdefault(span["traceId"], set()).add(span["spanId"])

    def _submit(self, good: bool) -> Asked:
        outputs = list(_outputs(_BATCH * _BATCHES, good).items())
        first, *later = (dict(outputs[start : start + _BATCH]) for start in range(0, len(outputs), _BATCH))
        asked = self._start("submitted", good, self._submitted, outputs=as_outputs(first), more=True)
        asked.outputs |= first
        for batch in later:
            body = {"outputs": as_outputs(batch), "more": batch is not later[-1]}
            self._request("POST", f"evaluations/{asked.id}/outputs", body)
            asked.outputs |= batch
        return asked

    def _call_target(self, good: bool) -> Asked:
        binding = {"execution_mode": "http_target", "binding_id": self._binding["id"]}
        return self._start("target", good, self._called[good], **binding)

    def _ask_judge(self, good: bool) -> Asked:
        outputs = _outputs(_CALLS, good)
        asked = self._start("judge", good, self._judged, outputs=as_outputs(outputs))
        asked.outputs |= outputs
        return asked

    def _gate(self, good: bool) -> Asked:
        request = self.codebook.request(self._gated["id"], self._subjects[good])
        admitted = self._insist(partial(self.codebook.link.post, "evaluations", **request))
        self.asked.append(asked := Asked("gate", good, admitted["id"]))
        return asked

    def _start(self, kind: str, good: bool, suite: dict[str, Any], **more: Any) -> Asked:
        admitted = self._request("POST", "evaluations", {"suite": {"id": suite["id"]}} | more)
        self.asked.append(asked := Asked(kind, good, admitted["id"]))
        return asked

    def _request(self, method: str, path: str, body: Any = None) -> Any:
        headers = {"Idempotency-Key": f"drill-{next(self._numbers)}"} if body else {}
        return self._insist(partial(self.api.request, method, path, headers, json=body))

    def _insist(self, send: Callable[[], requests.Response]) -> Any:
        give_up_at = time.monotonic() + PATIENCE_SECONDS
        while time.monotonic() < give_up_at:
            try:
                response = send()
                answer = response.json()
            except requests.RequestException:
                pass
            else:
                if response.ok:
                    return answer
                said = f"{response.request.path_url} answered {response.status_code}: {response.text[:300]}"
                if response.status_code == 500:
                    self.surprises.append(said)
                elif response.status_code != 503:
                    assert answer.get("error", {}).get("code") in _TRY_AGAIN, said
            self.retries += 1
            time.sleep(0.2)
        raise AssertionError(f"A request was not taken within {PATIENCE_SECONDS} s.")


def _answers(size: int) -> dict[str, str]:
    return {f"q{number}": f"answer {number}" for number in range(size)}


def _outputs(size: int, good: bool) -> dict[str, str]:
    """A bad run has one wrong output, so that losing a single result could turn it into a pass."""
    return _answers(size) | ({} if good else {f"q{size // 2}": "wrong"})


def _examples(good: bool) -> list[dict[str, str]]:
    """The target repeats its input."""
    inputs = _outputs(_CALLS, good)
    return [{"id": key, "input": inputs[key], "expected": answer} for key, answer in _answers(_CALLS).items()]
