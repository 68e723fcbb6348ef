"""A transport for requests that calls a WSGI application instead of opening a connection."""

import io
from collections.abc import Iterable, Mapping
from typing import Any
from urllib.parse import urlsplit
from wsgiref.types import WSGIApplication

from requests import PreparedRequest, Response
from requests.adapters import BaseAdapter
from requests.structures import CaseInsensitiveDict
from werkzeug.test import create_environ, run_wsgi_app


class _ChunkReader(io.RawIOBase):
    def __init__(self, chunks: Iterable[bytes]) -> None:
        self._source, self._chunks, self._rest = chunks, filter(None, chunks), memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._rest = self._rest or memoryview(next(self._chunks, b""))
        size = min(len(buffer), len(self._rest))
        buffer[:size], self._rest = self._rest[:size], self._rest[size:]
        return size

    def close(self) -> None:
        if not self.closed and hasattr(self._source, "close"):
            self._source.close()
        super().close()


class InProcessAdapter(BaseAdapter):
    """`environ` is added to every request's. Bodies stream in both directions."""

    def __init__(self, app: WSGIApplication, environ: Mapping[str, object]) -> None:
        self._app, self._environ = app, environ

    def send(self, request: PreparedRequest, *_: Any, **__: Any) -> Response:
        url, headers = urlsplit(str(request.url)), request.headers
        body: Any = request.body or b""
        environ = create_environ(url.path, method=request.method, query_string=url.query, headers=dict(headers))
        environ["wsgi.input"] = _ChunkReader([body] if isinstance(body, bytes) else body)
        # The builder wrote these two for an empty body of its own.
        environ["CONTENT_LENGTH"] = headers.get("Content-Length", "0")
        environ["CONTENT_TYPE"] = headers.get("Content-Type", "")
        chunks, status, answer_headers = run_wsgi_app(self._app, environ | dict(self._environ))
        response = Response()
        response.status_code, response.request = int(status[:3]), request
        response.headers, response.raw = CaseInsensitiveDict(answer_headers.items()), _ChunkReader(chunks)
        return response

    def close(self) -> None:
        """There are no connections to close."""
