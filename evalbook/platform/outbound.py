"""The one door for outbound HTTP: a total deadline, a size cap, no redirects, cookies or proxies.

It is built on http.client, because requests can neither bound a slow drip of headers nor say which
address it connects to, and costs several times the CPU for each call.
"""

import os
import socket
import ssl
import threading
import time
import zlib
from collections import deque
from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from http.client import HTTPConnection, HTTPException, HTTPMessage, HTTPResponse, IncompleteRead
from selectors import EVENT_READ, PollSelector
from typing import Any

lazy import certifi

from evalbook.platform.addresses import Origin, is_allowed, is_plainly_private, is_public, split_url, why_refused
from evalbook.platform.settings import current_settings
from evalbook.rules.refusal import invalid_field

MAX_REPLY_BYTES = 10_000_000
_CONNECT_SECONDS = 10
# Below any common server's keep-alive time, so that a request never meets a connection as it closes.
_IDLE_SECONDS = 1.0
_DEFAULT_HEADERS = {"content-type": "application/json", "user-agent": "EvalBook"}


@dataclass(frozen=True)
class Reply:
    status: int
    # Names are matched in any letter case.
    headers: HTTPMessage
    body: bytes


class OutboundError(Exception):
    """`reason` is safe to show. `sent` is False only where the far end cannot have acted."""

    def __init__(self, reason: str, *, sent: bool, permanent: bool = False) -> None:
        super().__init__(reason)
        self.reason, self.sent, self.permanent = reason, sent, permanent


def _seconds_until(deadline: float) -> float:
    if (left := deadline - time.monotonic()) <= 0:
        raise TimeoutError
    return left


class _Socket(socket.socket):
    """Every read and write counts against one deadline."""

    deadline = 0.0

    def recv_into(self, *arguments: Any, **options: Any) -> int:
        self.settimeout(_seconds_until(self.deadline))
        return super().recv_into(*arguments, **options)

    def sendall(self, data: Any, flags: int = 0, /) -> None:
        unsent = memoryview(data)
        while unsent:
            self.settimeout(_seconds_until(self.deadline))
            unsent = unsent[self.send(unsent) :]


class _TlsSocket(_Socket, ssl.SSLSocket):
    pass


@cache
def _tls() -> ssl.SSLContext:
    context = ssl.create_default_context()
    context.load_verify_locations(certifi.where())
    context.sslsocket_class = _TlsSocket
    return context


# By origin and whether it was allowed, oldest first, each with the time when it was last used.
_idle: dict[tuple[Origin, bool], deque[tuple[float, _Socket]]] = {}
os.register_at_fork(after_in_child=_idle.clear)


def check_url(url: str, field: str) -> None:
    """Refuse, when it is saved, a URL that `post` is sure to refuse. Names are looked up only by `post`."""
    try:
        origin, _ = split_url(url)
    except ValueError as error:
        raise invalid_field(field, str(error)) from None
    if is_plainly_private(origin.host) and not is_allowed(origin, current_settings().allow_hosts):
        raise invalid_field(field, why_refused(origin), "ADDRESS_NOT_ALLOWED")


def post(
    url: str,
    body: bytes,
    *,
    headers: Mapping[str, str],
    timeout_seconds: float,
    max_bytes: int = MAX_REPLY_BYTES,
    allow_hosts: Sequence[str] | None = None,
) -> Reply:
    """Any status is a Reply, a redirect too. A thread with no app context must pass `allow_hosts`."""
    deadline = time.monotonic() + timeout_seconds
    try:
        origin, path = split_url(url)
    except ValueError as error:
        raise OutboundError(str(error), sent=False, permanent=True) from None
    allowed = is_allowed(origin, current_settings().allow_hosts if allow_hosts is None else allow_hosts)
    idle = _idle.setdefault((origin, allowed), deque())
    link = _reuse(idle) or _connect(origin, allowed, deadline)
    link.deadline = deadline
    connection = HTTPConnection(origin.host, origin.port)
    connection.sock, connection.default_port = link, 443 if origin.scheme == "https" else 80
    given = {name.lower() for name in headers}
    defaults = {name.title(): value for name, value in _DEFAULT_HEADERS.items() if name not in given}
    try:
        connection.request("POST", path, body, defaults | dict(headers))
        with connection.getresponse() as response:
            reply = Reply(response.status, response.headers, _read(response, max_bytes))
        if not response.will_close:
            connection.sock = None
            idle.append((time.monotonic(), link))
        return reply
    except TimeoutError:
        raise OutboundError(f"{origin} gave no complete reply within {timeout_seconds:g} s.", sent=True) from None
    except OSError, IncompleteRead:
        raise OutboundError(f"{origin} closed the connection before its reply was complete.", sent=True) from None
    except HTTPException, ValueError, zlib.error:
        raise OutboundError(f"The exchange with {origin} was not valid HTTP.", sent=True) from None
    finally:
        connection.close()


def _reuse(idle: deque[tuple[float, _Socket]]) -> _Socket | None:
    with suppress(IndexError):
        while True:
            last_used, link = idle.popleft()
            with PollSelector() as selector:
                selector.register(link, EVENT_READ)
                if time.monotonic() - last_used < _IDLE_SECONDS and not selector.select(0):
                    return link
            link.close()
    return None


def _look_up(origin: Origin, deadline: float) -> Sequence[Any]:
    with suppress(socket.gaierror):
        return socket.getaddrinfo(origin.host, origin.port, type=socket.SOCK_STREAM, flags=socket.AI_NUMERICHOST)
    found: Future[Sequence[Any]] = Future()

    def ask() -> None:
        try:
            found.set_result(socket.getaddrinfo(origin.host, origin.port, type=socket.SOCK_STREAM))
        except OSError as error:
            found.set_exception(error)

    # The resolver takes no timeout.
    threading.Thread(target=ask, daemon=True).start()
    return found.result(_seconds_until(deadline))


def _connect(origin: Origin, allowed: bool, deadline: float) -> _Socket:
    """Connects to the very addresses that were checked, so a second look-up cannot swap them."""
    try:
        addresses = _look_up(origin, deadline)
        if not allowed and not all(is_public(address[4][0]) for address in addresses):
            raise OutboundError(why_refused(origin), sent=False, permanent=True)
        for family, *_, address in addresses[:-1]:
            with suppress(OSError):
                return _open(origin, family, address, deadline)
        return _open(origin, addresses[-1][0], addresses[-1][4], deadline)
    except ssl.SSLCertVerificationError as error:
        reason = f"The certificate of {origin} is not trusted: {error.verify_message}."
        raise OutboundError(reason, sent=False, permanent=True) from None
    except OSError as error:
        raise OutboundError(f"Could not connect to {origin}: {error.strerror or 'timed out'}.", sent=False) from None


def _open(origin: Origin, family: int, address: Any, deadline: float) -> _Socket:
    link = _Socket(family, socket.SOCK_STREAM)
    try:
        link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        link.settimeout(min(_CONNECT_SECONDS, _seconds_until(deadline)))
        link.connect(address)
        if origin.scheme == "http":
            return link
        link.settimeout(_seconds_until(deadline))
        secured = _tls().wrap_socket(link, server_hostname=origin.host)
        assert isinstance(secured, _TlsSocket)
        return secured
    except OSError:
        link.close()
        raise


def _read(response: HTTPResponse, max_bytes: int) -> bytes:
    too_large = OutboundError(f"The reply is larger than {max_bytes:,} bytes.", sent=True)
    if (response.length or 0) > max_bytes or len(body := response.read(response.length or max_bytes + 1)) > max_bytes:
        raise too_large
    if response.length:
        raise IncompleteRead(body)
    if body and response.headers.get("Content-Encoding", "").lower() in ("gzip", "deflate"):
        inflater = zlib.decompressobj(zlib.MAX_WBITS | 32)
        if len(body := inflater.decompress(body, max_bytes + 1)) > max_bytes:
            raise too_large
        if not inflater.eof:
            raise IncompleteRead(body)
    return body
