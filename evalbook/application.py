"""Putting the application together."""

import re

from flask import Flask, Response
from flask.typing import ResponseReturnValue
from sqlalchemy import select

from evalbook.api import install_api
from evalbook.api.routing import refusal_response
from evalbook.platform.app import create_base_app
from evalbook.platform.database import db
from evalbook.platform.errors import as_refusal
from evalbook.platform.logs import install_request_ids
from evalbook.platform.proxy import install_proxy_support
from evalbook.platform.serving import IdConverter, json_response
from evalbook.platform.settings import ASSETS, Settings
lazy from evalbook.reports.difference import first_difference
lazy from evalbook.web import install_pages
lazy from evalbook.web.filters import slot
lazy from evalbook.web.shell import is_page_request, refusal_page

# Routes that read a large body raise this for their own request, once they know who is sending it.
_DEFAULT_BODY_BYTES = 2_000_000
_TEMPLATE_NAME = re.compile(r'(?:extends|import|include|from) "([^"]+\.html)"|slot\("([^"]+)"\)')


def create_api_app(settings: Settings) -> Flask:
    """Everything but the pages, which commands do not need."""
    app = create_base_app(settings)
    app.config["MAX_CONTENT_LENGTH"] = _DEFAULT_BODY_BYTES
    app.url_map.converters["id"] = IdConverter
    app.register_error_handler(Exception, lambda error: refusal_response(as_refusal(error)))
    app.add_url_rule("/healthz", view_func=healthz)
    install_request_ids(app)
    install_proxy_support(app, settings)
    install_api(app)
    return app


def create_app(settings: Settings | None = None) -> Flask:
    app = create_api_app(settings or Settings.from_environment())
    install_pages(app)

    @app.errorhandler(Exception)
    def refuse(error: Exception) -> ResponseReturnValue:
        refusal = as_refusal(error)
        return refusal_page(refusal) if is_page_request() else refusal_response(refusal)

    return app


def warm_up(app: Flask) -> None:
    """Before the fork, so that no web process does this for its first report, and all share the result."""
    # Only what that page names: compiling every template would slow the start.
    names = ["reports/cases.html"]
    for name in names:
        app.jinja_env.get_template(name)
        for named, folder in _TEMPLATE_NAME.findall((ASSETS / "templates" / name).read_text()):
            names += (found for found in (slot(folder) if folder else [named]) if found not in names)
    # It loads its library when first called.
    first_difference("", "")


def healthz() -> Response:
    db.session.execute(select(1))
    return json_response({"status": "ok"})
