"""Sending one request: the key, retries, and every kind of bad answer as a Refusal."""

import time
import uuid
from collections.abc import Iterator
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

import requests

from evalbook import __version__
from evalbook.client.multipart import CHUNK_BYTES, Multipart
from evalbook.rules.refusal import Refusal
from evalbook.rules.values import Json, JsonObject, encode, parse

# To connect, and for an answer, which comes only when a large upload has been stored.
_TIMEOUTS = (10, 1_800)
_PASSING_TROUBLE = (502, 503, 504)
# A wrong address should be told quickly, while a server that has answered before may be restarting.
_FIRST_CONTACT_PAUSES = (0.2, 0.8)
_LATER_PAUSES = (0.2, 0.8, 2, 4, 8, 15, 15, 15)


class Transport:
    def __init__(self, url: str, key: str | None, adapter: requests.adapters.BaseAdapter | None) -> None:
        self.url, self._key = _server_url(url), _api_key(key)
        self._session = requests.Session()
        self._session.headers["User-Agent"] = f"evalbook/{__version__}"
        # As `auth`, because requests would let a .netrc entry replace a plain header.
        self._session.auth = self._sign
        self._pauses: tuple[float, ...] = _FIRST_CONTACT_PAUSES
        if adapter:
            self._session.mount(self.url, adapter)
            self._session.trust_env, self._pauses = False, ()

    def json(self, method: str, path: str, body: JsonObject | Multipart | None = None, **query: Json) -> Any:
        response = self._send(method, path, body, params=query)
        try:
            return parse(response.content.decode())
        except ValueError:
            raise self._not_evalbook(response) from None

    def download(self, path: str, media_type: str) -> Iterator[bytes]:
        with self._send("GET", path, None, stream=True) as response:
            if not response.headers.get("Content-Type", "").startswith(media_type):
                raise self._not_evalbook(response)
            try:
                yield from response.iter_content(CHUNK_BYTES)
            except requests.RequestException as error:
                raise self._out_of_reach(error) from None

    def _sign(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        if self._key:
            request.headers["Authorization"] = f"Bearer {self._key}"
        return request

    def _send(self, method: str, path: str, body: JsonObject | Multipart | None, **options: Any) -> requests.Response:
        # One key for all attempts, so that a request whose answer was lost is not carried out twice.
        headers = {"Idempotency-Key": uuid.uuid4().hex} if method == "POST" else {}
        if body is not None:
            headers["Content-Type"] = body.content_type if isinstance(body, Multipart) else "application/json"
            options["data"] = body if isinstance(body, Multipart) else encode(body).encode()
        options.update(headers=headers, timeout=_TIMEOUTS, allow_redirects=False)
        pauses = iter(self._pauses)
        while True:
            try:
                response = self._session.request(method, f"{self.url}/api/v1/{path}", **options)
            except requests.RequestException as error:
                refusal, may_pass = self._out_of_reach(error), True
            else:
                if response.status_code < 300:
                    self._pauses = self._pauses and _LATER_PAUSES
                    return response
                refusal, may_pass = self._refusal(response), response.status_code in _PASSING_TROUBLE
            if not may_pass or (pause := next(pauses, None)) is None:
                raise refusal
            time.sleep(pause)

    def _refusal(self, response: requests.Response) -> Refusal:
        if response.is_redirect:
            message = (
                f"{self.url} redirects to {response.headers['Location'].partition('?')[0][:200]}, and the key is "
                "never sent on. Set EVALBOOK_URL to the server's own address."
            )
            return Refusal("REDIRECTED", message, status=502)
        with suppress(ValueError, LookupError, TypeError):
            error = parse(response.content.decode())["error"]
            return Refusal(error["code"], str(error["message"]), status=response.status_code, fields=error["fields"])
        return self._not_evalbook(response)

    def _not_evalbook(self, response: requests.Response) -> Refusal:
        message = f"{self.url} answered {response.status_code}, but not as EvalBook does. Check the address and proxy."
        return Refusal("UNEXPECTED_ANSWER", message, status=502)

    def _out_of_reach(self, error: BaseException) -> Refusal:
        while cause := error.__cause__ or error.__context__:
            error = cause
        reason = getattr(error, "strerror", None) or str(error) or type(error).__name__
        return Refusal("SERVER_UNREACHABLE", f"Cannot reach EvalBook at {self.url}: {reason}.", status=503)


def _server_url(url: str) -> str:
    url = url.strip().rstrip("/").removesuffix("/api/v1")
    with suppress(ValueError):
        parts = urlsplit(url)
        is_plain = not (parts.username or parts.password or parts.query or parts.fragment)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and is_plain:
            return url
    raise Refusal("BAD_URL", "EVALBOOK_URL must look like https://evalbook.example.com, with no password or query.")


def _api_key(key: str | None) -> str:
    key = (key or "").strip()
    if not (key.isascii() and key.isprintable()):
        raise Refusal("BAD_KEY", "EVALBOOK_API_KEY holds characters that no key has. Copy it again.")
    return key
