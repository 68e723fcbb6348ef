"""Small pieces that pages and routes share: ids in paths, bodies, uploads, JSON answers and downloads."""

from collections.abc import Iterable, Iterator
from typing import BinaryIO, cast
from urllib.parse import quote

from flask import Response, request, stream_with_context
from werkzeug.exceptions import RequestEntityTooLarge
from werkzeug.routing import IntegerConverter, Map
from werkzeug.utils import secure_filename

from evalbook.files.table import Source
from evalbook.rules.limits import MAX_ROW_ID
from evalbook.rules.refusal import Refusal
from evalbook.rules.values import Json, encode, parse


class IdConverter(IntegerConverter):
    """A number too large for the database is not found, like any other unknown id."""

    regex = r"[0-9]{1,19}"

    def __init__(self, url_map: Map) -> None:
        super().__init__(url_map, max=MAX_ROW_ID)


def request_body(max_bytes: int) -> bytes:
    # Werkzeug cuts a chunked body at its limit without a word, so one byte more shows that it did.
    request.max_content_length = max_bytes + 1
    if len(body := request.get_data()) > max_bytes:
        raise RequestEntityTooLarge
    return body


def parse_body(body: bytes) -> Json:
    try:
        return parse(body.decode("utf-8-sig") or "{}")
    except ValueError as error:
        raise Refusal("BAD_JSON", f"The body is not JSON: {error}.", status=400) from None


def bearer_token() -> str:
    # Not `request.authorization`, which raises on a Basic credential that is not ASCII.
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


def uploaded(part: str, *, sheet: str | None = None, encoding: str | None = None) -> Source | None:
    file = request.files.get(part)
    if file is None or not file.filename:
        return None
    return Source(file.filename, cast(BinaryIO, file.stream), sheet, encoding)


def json_response(value: Json, status: int = 200) -> Response:
    return Response(encode(value), status, mimetype="application/json")


def download(content: Iterable[bytes] | Iterable[str], filename: str, mimetype: str) -> Response:
    """Sends `content` as it is made. It may go on reading the database, by ids: loaded objects are detached."""

    def parts() -> Iterator[bytes]:
        for part in content:
            yield part.encode() if isinstance(part, str) else part

    names = {"filename": secure_filename(filename), "filename*": f"UTF-8''{quote(filename, safe='')}"}
    response = Response(stream_with_context(parts()), mimetype=mimetype)
    response.headers.set("Content-Disposition", "attachment", **names)
    return response
