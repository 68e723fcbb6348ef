"""The threads that call one endpoint, and how they slow down when it pushes back."""

import logging
import random
import threading
import time
from collections import deque
from collections.abc import Callable

from evalbook.targets.endpoints import Answer, Call, Endpoint

log = logging.getLogger(__name__)
LONGEST_WAIT_SECONDS = 600


def backoff(failures: int) -> float:
    return min(8.0, 0.25 * 2.0 ** min(failures - 1, 5)) * random.uniform(0.75, 1.0)


class Callers:
    """A thread that ends one call starts the next at once, without waiting for the database."""

    def __init__(self, endpoint: Endpoint, wake: Callable[[], None]) -> None:
        self.endpoint, self._wake = endpoint, wake
        # Guards everything below.
        self.changed = threading.Condition()
        self.ready: deque[Call] = deque()
        self.attempted: list[Call] = []
        self.under_way = self.slots = self._threads = 0
        self.halt: str | None = None
        self._closed = False
        # Halved by a 429, and raised by one for each round of successes.
        self._pace = float("inf")
        self._paused_until = self._slowed_at = 0.0
        self._refused_rounds, self._refused_since = 0, 0.0

    def allow(self, slots: int) -> None:
        with self.changed:
            self.slots = slots
            missing = min(slots, self.under_way + len(self.ready)) - self._threads
            self._threads += max(0, missing)
            self.changed.notify(max(0, slots - self.under_way))
        for _ in range(missing):
            threading.Thread(target=self._work, daemon=True).start()

    def close(self) -> None:
        with self.changed:
            self._closed = True
            self.changed.notify_all()

    def _work(self) -> None:
        while call := self._take():
            started = time.monotonic()
            try:
                call.answer = self.endpoint.attempt(call)
            except Exception as error:  # One odd reply must not stop the others.
                log.exception("A call to %s could not be read.", self.endpoint.key)
                call.answer = Answer(error=f"The call could not be finished: {type(error).__name__}.")
            with self.changed:
                self.under_way -= 1
                self._adapt(call.answer, started)
                self.attempted.append(call)
                if self.halt or not (self.ready or self.under_way > self.slots // 2):
                    self._wake()

    def _take(self) -> Call | None:
        with self.changed:
            while not (self._closed or self.halt):
                pause = self._paused_until - time.monotonic()
                room = min(self.slots, self._pace) - self.under_way
                if self.ready and pause <= 0 and room >= 1:
                    if room >= 2:
                        self.changed.notify()
                    self.under_way += 1
                    return self.ready.popleft()
                self.changed.wait(pause if pause > 0 else None)
        return None

    def _adapt(self, answer: Answer, started: float) -> None:
        moment = time.monotonic()
        if answer.retry == "limited":
            # Calls that were already under way tell nothing new.
            if started >= self._slowed_at:
                self._pace, self._slowed_at = max(1.0, min(self._pace, self.slots) / 2), moment
                self._refused_since = self._refused_since if self._refused_rounds else moment
                self._refused_rounds += 1
            wait = answer.retry_after or backoff(self._refused_rounds)
            self._paused_until = max(self._paused_until, moment + wait)
            if self._refused_rounds and moment - self._refused_since > LONGEST_WAIT_SECONDS:
                answer.halt = f"{self.endpoint.title} answered only HTTP 429 for {LONGEST_WAIT_SECONDS} s."
        elif not answer.error:
            self._pace, self._refused_rounds = self._pace + 1 / self._pace, 0
        if (answer.retry_after or 0) > LONGEST_WAIT_SECONDS:
            answer.halt = f"{self.endpoint.title} asked for a wait of {answer.retry_after:,.0f} s."
        self.halt = self.halt or answer.halt
