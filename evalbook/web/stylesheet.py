"""The one stylesheet, joined from the files of static/css, which has one for each part of the product."""

from functools import cache
from zlib import crc32

from flask import Blueprint, Response

from evalbook.platform.settings import ASSETS
from evalbook.web.shell import public

blueprint = Blueprint("stylesheet", __name__)


@cache
def _joined() -> bytes:
    return b"".join(path.read_bytes() for path in sorted((ASSETS / "static/css").glob("*.css")))


@blueprint.app_template_global()
@cache
def stylesheet_version() -> str:
    return f"{crc32(_joined()):08x}"


@blueprint.get("/evalbook.css")
@public
def stylesheet() -> Response:
    # Its address changes with its content.
    return Response(_joined(), mimetype="text/css", headers={"Cache-Control": "max-age=31536000, immutable"})
