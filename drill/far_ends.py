"""The target, the judge and the callback receiver, each of which can be made to flap."""

import secrets
import time
from collections.abc import Callable
from typing import Any

from tests.support.fake_endpoints import FakeEndpoint, Request, Response, verdict

_CALL_SECONDS = 0.05


class Flap:
    def __init__(self) -> None:
        self._status, self._until = 503, 0.0

    def begin(self, status: int, seconds: float) -> None:
        self._status, self._until = status, time.monotonic() + seconds

    def status(self) -> int:
        return self._status if time.monotonic() < self._until else 200


class _Endpoint(FakeEndpoint):
    def handle_error(self, *_: object) -> None:
        """A killed worker leaves half a request behind."""


def flapping_endpoint(flap: Flap, answer: Callable[[Request], Any]) -> FakeEndpoint:
    def slowly(request: Request) -> Any:
        time.sleep(_CALL_SECONDS)
        status = flap.status()
        return answer(request) if status == 200 else Response(b"Not now.", status)

    return _Endpoint(slowly)


def answer_as_target(request: Request) -> Any:
    # No two replies are alike, so one that was written over would show.
    return {"output": f"{request.json['input']} ({secrets.token_hex(4)})"}


def answer_as_judge(request: Request) -> Any:
    return verdict("wrong" not in request.message)
