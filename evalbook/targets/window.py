"""A sliding window of calls, kept within each target's shared limit and within a budget."""

import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import AbstractContextManager
from datetime import timedelta

from flask import current_app
from sqlalchemy import delete, update

from evalbook.platform.database import add, changed_rows, db, lock, transaction
from evalbook.platform.settings import current_settings
from evalbook.rules.times import now
from evalbook.targets.budgets import reserved_by_others
from evalbook.targets.endpoints import Answer, Call, Endpoint
from evalbook.targets.models import NANOS_PER_USD, Budget, CallShare
from evalbook.targets.pacing import Callers, backoff
from evalbook.targets.shares import slots_on_offer

TICK_SECONDS = 0.1
# For a short while after slots began to change hands, so that they do not lie idle.
_HANDOVER_TICK_SECONDS, _HANDOVER_SECONDS = 0.02, 0.3
MOST_FAILURES, MOST_REFUSALS = 4, 8


class Line:
    """The calls to one endpoint. Each is `unfunded`, then with the callers, then finished or `resting`."""

    def __init__(self, endpoint: Endpoint, wake: Callable[[], None], budget_id: int | None) -> None:
        self.callers, self.budget_id = Callers(endpoint, wake), budget_id
        self.unfunded: deque[Call] = deque()
        self.resting: list[tuple[float, Call]] = []
        self.finished: list[Call] = []
        self.limit: int = endpoint.settings["concurrency"]
        self.share_id: int | None = None
        # What the share's row says, and when it was written.
        self.written, self.written_at = (0, 0), 0.0
        self.reserved = self.refund = 0
        self.changing_hands = False

    def collect(self) -> None:
        with self.callers.changed:
            attempted, self.callers.attempted = self.callers.attempted, []
        moment = time.monotonic()
        for call in attempted:
            answer = call.answer
            assert answer is not None
            self.release(call, answer)
            call.failures += answer.retry == "unavailable"
            call.refusals += answer.retry == "limited"
            if answer.halt or not (answer.retry and call.may_repeat):
                self.finished.append(call)
            elif call.failures == MOST_FAILURES or call.refusals == MOST_REFUSALS:
                answer.error = f"{answer.error} It was tried {call.failures + call.refusals} times."
                self.finished.append(call)
            else:
                wait = 0 if answer.retry == "limited" else answer.retry_after or backoff(call.failures)
                self.resting.append((moment + wait, call))
        self.unfunded += (call for due, call in self.resting if due <= moment)
        self.resting = [entry for entry in self.resting if entry[0] > moment]

    def release(self, call: Call, answer: Answer) -> None:
        """Where usage is unknown, the whole reservation stays spent."""
        if self.budget_id and call.worst_nanos:
            self.reserved -= call.worst_nanos
            if answer.cost_usd is not None or not answer.acted:
                self.refund += call.worst_nanos - round((answer.cost_usd or 0) * NANOS_PER_USD)

    def has_funding_to_do(self) -> bool:
        return bool(self.unfunded) and len(self.callers.ready) < self.limit

    def fund(self, budget: Budget) -> list[Call]:
        """Reserve for the next calls. One that does not fit waits for as long as refunds could make it fit."""
        funded: list[Call] = []
        others = reserved_by_others(budget.id, self.share_id)
        while self.unfunded and len(self.callers.ready) + len(funded) < 2 * self.limit:
            worst, left = self.unfunded[0].worst_nanos, budget.limit_nanos - budget.committed_nanos
            if worst is not None and worst <= left:
                budget.committed_nanos += worst
                self.reserved += worst
                funded.append(self.unfunded.popleft())
            elif worst is not None and worst <= left + others + self.reserved:
                break
            else:
                call = self.unfunded.popleft()
                cost = "has no known worst case" if worst is None else f"could cost ${worst / NANOS_PER_USD:.6f}"
                reason = f"Not called: the budget of ${budget.limit_usd:g} does not cover a call that {cost}."
                call.answer = Answer(error=reason, acted=False, unfunded=True)
                self.finished.append(call)
        return funded


class Window:
    """`add` calls, then alternate `advance` and `wait`. Only the thread that made it may use it."""

    def __init__(
        self,
        *,
        budget_id: int | None = None,
        lease_id: int | None = None,
        fence: Callable[[], AbstractContextManager[None]] = transaction,
    ) -> None:
        self._budget_id, self._lease_id, self._fence = budget_id, lease_id, fence
        self._lines: dict[str, Line] = {}
        self._woken = threading.Event()

    @property
    def halt(self) -> str | None:
        """Why an endpoint will take no more calls, if one will not."""
        return next((line.callers.halt for line in self._lines.values() if line.callers.halt), None)

    @property
    def width(self) -> int:
        return sum(line.limit for line in self._lines.values())

    def add(self, call: Call) -> None:
        if call.endpoint.key not in self._lines:
            budget_id = self._budget_id if "prices" in call.endpoint.settings else None
            self._lines[call.endpoint.key] = Line(call.endpoint, self._woken.set, budget_id)
        self._lines[call.endpoint.key].unfunded.append(call)

    def advance(self) -> list[Call]:
        """Start what may start, and return the calls that have their last answer."""
        self._woken.clear()
        # Judges come last and are served first, so that money goes to outputs that are already paid for.
        for line in reversed(self._lines.values()):
            line.collect()
            self.negotiate(line)
        return self._take_finished()

    def _take_finished(self) -> list[Call]:
        finished = [call for line in reversed(self._lines.values()) for call in line.finished]
        for line in self._lines.values():
            line.finished = []
        return finished

    def wait(self) -> None:
        # Gives the connection back to the pool.
        db.session.rollback()
        recently = time.monotonic() - _HANDOVER_SECONDS
        handing_over = any(line.changing_hands and line.written_at > recently for line in self._lines.values())
        self._woken.wait(_HANDOVER_TICK_SECONDS if handing_over else TICK_SECONDS)

    def negotiate(self, line: Line) -> None:
        callers = line.callers
        with callers.changed:
            if not line.budget_id:
                callers.ready += line.unfunded
                line.unfunded.clear()
            demand = callers.under_way + len(callers.ready) + len(line.unfunded)
        line.limit, fair, slots = slots_on_offer(callers.endpoint, line.share_id, demand, locking=False)
        held = max(slots, callers.under_way)
        line.changing_hands = slots < fair or held > slots
        if not line.limit:
            callers.halt = f"{callers.endpoint.title} was deleted."
        wanted = min(demand, line.limit)
        needs_renewal = not self._lease_id and time.monotonic() - line.written_at > 1
        if line.written == (wanted, held) and not (needs_renewal or line.refund or line.has_funding_to_do()):
            callers.allow(slots)
            return
        with self._fence():
            *_, slots = slots_on_offer(callers.endpoint, line.share_id, demand, locking=True)
            with callers.changed:
                # Fewer takes effect now, and more only once it is committed.
                callers.slots = min(callers.slots, slots)
                held = max(slots, callers.under_way)
            funded = line.fund(budget) if (budget := self._refund(line)) else []
            # Slots are no use to calls that wait for money.
            if line.unfunded and not (funded or callers.ready):
                wanted = slots = held = min(held, callers.under_way)
            self._write_share(line, wanted, held, current_settings().lease_seconds)
        with callers.changed:
            callers.ready += funded
        callers.allow(slots)

    def _refund(self, line: Line) -> Budget | None:
        if line.budget_id is None:
            return None
        lock(budget := db.session.get_one(Budget, line.budget_id))
        budget.committed_nanos -= line.refund
        line.refund = 0
        return budget

    def _write_share(self, line: Line, wanted: int, held: int, seconds: float) -> None:
        expires_at = None if self._lease_id else now() + timedelta(seconds=seconds)
        values = {"wanted": wanted, "held": held, "reserved_nanos": line.reserved}
        row = values | {"lease_id": self._lease_id, "expires_at": expires_at}
        if not changed_rows(update(CallShare).filter_by(id=line.share_id).values(row)):
            line.share_id = add(CallShare(target=line.callers.endpoint.key, budget_id=line.budget_id, **row)).id
        line.written, line.written_at = (wanted, held), time.monotonic()

    def wind_down(self) -> tuple[list[Call], bool]:
        """Start nothing more. Returns the calls that have their last answer, and whether any is still under way."""
        under_way = 0
        for line in self._lines.values():
            line.callers.close()
            under_way += line.callers.under_way
            line.collect()
        return self._take_finished(), bool(under_way)

    def close(self) -> None:
        """Start nothing more. Calls under way keep their slots until they end, but nobody waits for them."""
        self._lease_id = None
        for line in self._lines.values():
            line.callers.close()
            while line.callers.ready:
                line.release(line.callers.ready.pop(), Answer(acted=False))
        if not self._give_back():
            return
        context = current_app.app_context()

        def drain() -> None:
            with context:
                while self._give_back():
                    time.sleep(TICK_SECONDS)

        threading.Thread(target=drain, daemon=True).start()

    def _give_back(self) -> bool:
        """Whether any call is still under way."""
        for key, line in list(self._lines.items()):
            under_way = line.callers.under_way
            line.collect()
            if under_way and line.written == (0, under_way) and time.monotonic() - line.written_at < 1:
                continue
            with transaction():
                self._refund(line)
                if under_way:
                    self._write_share(line, 0, under_way, current_settings().lease_seconds)
                else:
                    changed_rows(
                        delete(CallShare).where((CallShare.id == line.share_id) | (CallShare.expires_at < now()))
                    )
                    del self._lines[key]
        return bool(self._lines)
