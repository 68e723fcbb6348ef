"""The runner's main loop. It alone talks to the server; each task runs in a thread."""

import logging
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from threading import Event

from evalbook.rules.refusal import Refusal
from evalbook.rules.values import JsonObject, visible
from evalbook.runner.limits import count_fitting
from evalbook.runner.perform import Attempt
from evalbook.runner.sandbox import Unisolated

EXCHANGE_PATH = "runner/exchange"
# Short polls, because a request that waited for work would hold one of the server's threads.
_POLL_SECONDS, _RETRY_SECONDS = 0.15, 1.0
# Proxies often stop at 1 MB, and a message that can never pass would hold up the runner for good.
_MOST_RESULT_BYTES = 900_000
logger = logging.getLogger(__name__)


class Runner:
    """`exchange` posts to EXCHANGE_PATH, over the network or inside this process, and raises a Refusal if it cannot."""

    def __init__(
        self, exchange: Callable[[JsonObject], JsonObject], sandbox: Unisolated, cache: Path, slots: int
    ) -> None:
        self._exchange, self._sandbox, self._cache, self._slots = exchange, sandbox, cache, slots
        self._attempts: dict[Future[JsonObject | None], Attempt] = {}
        self._wake = Event()
        self._stopping = False
        self._last_said = ""

    def stop(self) -> None:
        """From a signal handler or another thread. Unfinished tasks go back to the server."""
        self._stopping = True

    def work(self) -> None:
        """Until stopped, or refused for good. It outlasts a server that is down."""
        with ThreadPoolExecutor(self._slots + 1) as pool:
            try:
                while not self._stopping:
                    self._wake.clear()
                    if self._take_turn(pool):
                        self._wake.wait(_POLL_SECONDS)
                    else:
                        time.sleep(_RETRY_SECONDS)
            finally:
                for attempt in self._attempts.values():
                    attempt.stop.set()
        with suppress(Refusal):
            self._exchange(self._message(list(self._attempts)) | {"leaving": True})

    def _take_turn(self, pool: ThreadPoolExecutor) -> bool:
        done = [future for future in self._attempts if future.done()]
        done = done[: max(1, count_fitting((future.result() for future in done), _MOST_RESULT_BYTES))]
        try:
            answer = self._exchange(self._message(done))
        except Refusal as refusal:
            if refusal.status < 500:
                raise
            if refusal.message != self._last_said:
                logger.warning("%s Trying again every second.", refusal.message)
                self._last_said = refusal.message
            return False
        if self._last_said != "connected":
            logger.info("Connected as “%s” (%s), with %s slots.", answer["name"], answer["isolation"], self._slots)
            self._last_said = "connected"
        for future in done:
            task, result = self._attempts.pop(future).task, future.result()
            outcome = result["status"] if result else "stopped"
            logger.info("Evaluation %s, check %s: %s", task["evaluation_id"], visible(task["check"]), outcome)
        for attempt in self._attempts.values():
            if attempt.lease in answer["stop"]:
                attempt.stop.set()
        for task in answer["tasks"]:
            attempt = Attempt(task, self._sandbox, self._cache)
            self._attempts[future := pool.submit(attempt.perform)] = attempt
            future.add_done_callback(lambda _: self._wake.set())
        return True

    def _message(self, done: list[Future[JsonObject | None]]) -> JsonObject:
        results = {future: result for future in done if (result := future.result())}
        busy = [attempt for future, attempt in self._attempts.items() if future not in done]
        # The extra slot is for a gate, and any running gate is counted in it first.
        gate_slot_taken = any(attempt.task["is_gate"] for attempt in busy)
        return {
            "isolation": self._sandbox.isolation,
            "finished": list(results.values()),
            "held": [attempt.lease for future, attempt in self._attempts.items() if future not in results],
            "free_slots": max(0, self._slots - len(busy) + gate_slot_taken),
            "free_gate_slots": int(not gate_slot_taken and len(busy) <= self._slots),
        }
