"""Behind a TLS proxy: the address that people see, and the address that they come from."""

from collections.abc import Iterable
from urllib.parse import urlsplit
from wsgiref.types import StartResponse, WSGIEnvironment

from flask import Flask, Response, has_request_context, request
from flask.sessions import SecureCookieSessionInterface
from werkzeug.middleware.proxy_fix import ProxyFix

from evalbook.platform.settings import Settings


class _SecureOverTls(SecureCookieSessionInterface):
    def get_cookie_secure(self, app: Flask) -> bool:
        return has_request_context() and request.is_secure


def install_proxy_support(app: Flask, settings: Settings) -> None:
    app.session_interface = _SecureOverTls()
    app.after_request(_insist_on_tls)
    inner = app.wsgi_app
    if settings.public_url:
        public = urlsplit(settings.public_url)

        def at_public_url(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
            environ.update({"wsgi.url_scheme": public.scheme, "HTTP_HOST": public.netloc})
            return inner(environ, start_response)

        app.wsgi_app = at_public_url  # type: ignore[method-assign]
    if count := settings.proxies:
        # Only on request: without a proxy in front, anyone could choose the address that sign-in is throttled by.
        app.wsgi_app = ProxyFix(app.wsgi_app, x_for=count, x_proto=count)  # type: ignore[method-assign]


def _insist_on_tls(response: Response) -> Response:
    if request.is_secure:
        response.headers["Strict-Transport-Security"] = "max-age=31536000"
    return response
