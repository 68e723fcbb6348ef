"""What every page shares: sign-in, the project, CSRF protection, security headers and the menus."""

import time
from collections.abc import Callable
from datetime import timedelta
from typing import Any, NamedTuple

from flask import Blueprint, Flask, Response, current_app, g, redirect, render_template, request, session, url_for
from flask.typing import ResponseReturnValue
from flask_login import LoginManager, UserMixin, current_user
from flask_wtf.csrf import CSRFError, CSRFProtect
from sqlalchemy import select

from evalbook.accounts.access import Actor, person_as_actor
from evalbook.accounts.audit import attribute_to
from evalbook.accounts.models import Person, Project
from evalbook.accounts.projects import projects_of
from evalbook.accounts.sso_settings import SignInSettings
from evalbook.platform.database import db
from evalbook.rules.limits import MAX_UPLOAD_BYTES
from evalbook.rules.refusal import Refusal

# Everything under these answers in JSON and proves who it is without a cookie.
_MACHINE_PATHS = ("/api/", "/project/api/", "/v1/", "/healthz")
_MOST_FORM_BYTES = 50_000_000
_SECURITY_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'; object-src 'none'"
    ),
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_csrf = CSRFProtect()


class Link(NamedTuple):
    """An entry of the `main` menu, or a tab of `settings`. It is marked on every page under its path."""

    menu: str
    order: int
    label: str
    endpoint: str
    role: str = "viewer"


class SignedIn(UserMixin):  # type: ignore[misc]
    def __init__(self, person: Person) -> None:
        self.person, self.id = person, person.session_token


def public[View: Callable[..., Any]](view: View) -> View:
    """Pages need sign-in unless they are marked with this."""
    view.is_public = True  # type: ignore[attr-defined]
    return view


def project_blueprint(name: str) -> Blueprint:
    """Pages under /p/<project>. Views call `current_actor()`, and `url_for` fills in the project."""
    return Blueprint(name, __name__, url_prefix="/p/<id:project_id>")


def current_actor() -> Actor:
    actor: Actor = g.actor
    return actor


def current_person() -> Person | None:
    return current_user.person if current_user.is_authenticated else None


def is_page_request() -> bool:
    return not request.path.startswith(_MACHINE_PATHS)


def is_htmx() -> bool:
    return "HX-Request" in request.headers


def reload_page() -> Response:
    """The answer to a page that polled with `ui.working` until a job was done."""
    return Response(headers={"HX-Refresh": "true"})


def see_other(endpoint: str, **values: Any) -> ResponseReturnValue:
    """Go to another page, also from an htmx request."""
    url = url_for(endpoint, **values)
    return Response(headers={"HX-Redirect": url}) if is_htmx() else redirect(url, 303)


def refusal_page(refusal: Refusal) -> ResponseReturnValue:
    if is_htmx():
        headers = {"HX-Retarget": "#notices", "HX-Reswap": "innerHTML", "HX-Reselect": ".notice"}
        return render_template("shell/_refusal.html", refusal=refusal), refusal.status, headers
    return render_template("shell/refusal.html", refusal=refusal), refusal.status


def install_shell(app: Flask, links: list[Link]) -> None:
    app.config.update(
        SIGN_IN=SignInSettings.from_environment(),
        SESSION_COOKIE_NAME="evalbook_session",
        SESSION_COOKIE_SAMESITE="Lax",
        SESSION_REFRESH_EACH_REQUEST=False,
        PERMANENT_SESSION_LIFETIME=timedelta(days=30),
        WTF_CSRF_CHECK_DEFAULT=False,
        WTF_CSRF_TIME_LIMIT=None,
        MAX_FORM_MEMORY_SIZE=_MOST_FORM_BYTES,
        MAX_FORM_PARTS=20_000,
    )
    _csrf.init_app(app)
    LoginManager(app, add_context_processor=False).user_loader(_load_person)
    app.url_value_preprocessor(_take_project_id)
    app.url_defaults(_fill_project_id)
    app.before_request(_admit_visitor)
    app.after_request(_add_headers)
    app.jinja_env.globals.update(
        menu=lambda name: sorted(link for link in links if link.menu == name and g.actor.may(link.role)),
        is_here=_is_here,
        current_person=current_person,
        current_project=lambda: db.session.get(Project, g.actor.project_id),
        projects_of=projects_of,
    )


def _is_here(link: Link) -> bool:
    path = url_for(link.endpoint)
    return request.path == path or request.path.startswith(f"{path}/")


def _load_person(session_token: str) -> SignedIn | None:
    if session.get("ends_at", float("inf")) < time.time():
        return None
    person = db.session.scalar(select(Person).filter_by(session_token=session_token))
    return SignedIn(person) if person else None


def _take_project_id(_: str | None, values: dict[str, Any] | None) -> None:
    g.project_id = values.pop("project_id", None) if values and is_page_request() else None


def _fill_project_id(endpoint: str, values: dict[str, Any]) -> None:
    if g.get("project_id") and current_app.url_map.is_endpoint_expecting(endpoint, "project_id"):
        values.setdefault("project_id", g.project_id)


def _admit_visitor() -> ResponseReturnValue | None:
    if request.endpoint in (None, "static") or not is_page_request():
        return None
    if not getattr(current_app.view_functions[request.endpoint], "is_public", False):
        person = current_person()
        if person is None:
            wanted = request.full_path.removesuffix("?") if request.method == "GET" and not is_htmx() else None
            return see_other("sign_in.sign_in_page", next=wanted)
        attribute_to(person)
        if g.project_id is not None:
            g.actor = person_as_actor(person, g.project_id)
            if request.method not in ("GET", "HEAD"):
                # Verbs ask for more where they need it. No page lets a viewer write.
                g.actor.require("member")
                request.max_content_length = MAX_UPLOAD_BYTES
    try:
        _csrf.protect()
    except CSRFError:
        message = "This form is out of date. Go back, reload the page and try again."
        raise Refusal("CSRF", message, status=400) from None
    return None


def _add_headers(response: Response) -> Response:
    response.headers.update(_SECURITY_HEADERS)
    if request.endpoint != "static":
        response.headers.setdefault("Cache-Control", "no-store")
    return response
