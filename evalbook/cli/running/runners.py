"""How `evalbook runner` reaches its server."""

from typing import Any

from requests import PreparedRequest, Response
from requests.adapters import HTTPAdapter

from evalbook.client.transport import Transport


class _Impatient(HTTPAdapter):
    def send(self, request: PreparedRequest, *arguments: Any, **options: Any) -> Response:
        options["timeout"] = (5, 45)
        return super().send(request, *arguments, **options)


class RunnerTransport(Transport):
    """It never waits long or tries again: the runner's loop does, and has leases and signals to mind meanwhile."""

    def __init__(self, url: str, token: str) -> None:
        super().__init__(url, token, None)
        self._session.mount(self.url, _Impatient())
        self._pauses = ()
