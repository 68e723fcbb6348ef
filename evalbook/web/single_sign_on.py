"""OpenID Connect: the trip to the provider and back."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from flask import Blueprint, current_app, flash, render_template, request, session, url_for
from flask.typing import ResponseReturnValue
lazy from authlib.common.errors import AuthlibBaseError
lazy from authlib.integrations.flask_client import OAuth
lazy from joserfc.errors import JoseError
lazy from requests import RequestException

from evalbook.accounts.identities import Claims, identity_of, link_identity, read_claims, sign_in_with
from evalbook.accounts.invitations import find_invitation
from evalbook.accounts.sso_settings import sign_in_settings
from evalbook.rules.refusal import Refusal, not_found
from evalbook.web.shell import current_person, public
from evalbook.web.sign_in import go_on_to, start_session

blueprint = Blueprint("single_sign_on", __name__)
blueprint.add_app_template_global(sign_in_settings)
blueprint.add_app_template_global(identity_of)
log = logging.getLogger(__name__)
# The provider is asked again this often, so that someone whom it has shut out does not stay for long.
SESSION_HOURS = 12
_TIMEOUT_SECONDS = 10
_MOST_PATH_CHARACTERS = 1_000


@blueprint.post("/sign-in/sso")
@public
def start() -> ResponseReturnValue:
    if token := request.form.get("invitation"):
        find_invitation(token)
    return leave_for_provider(request.form.get("next", ""), invitation=token)


def leave_for_provider(then: str, *, invitation: str | None = None, link_to: int | None = None) -> ResponseReturnValue:
    callback_url = url_for("single_sign_on.callback", _external=True)
    with _provider() as provider:
        trip = provider.create_authorization_url(callback_url)
        provider.save_authorize_data(redirect_uri=callback_url, **trip)
    # All of this waits in a cookie, which browsers drop if it is large.
    then = then if len(then) <= _MOST_PATH_CHARACTERS else ""
    session["sso"] = {"state": trip["state"], "then": then, "invitation": invitation, "link_to": link_to}
    # Not a redirect: browsers hold a form's redirects to the policy's `form-action 'self'`.
    return render_template("accounts/leaving.html", url=trip["url"]), {"Refresh": f"0; url={trip['url']}"}


@blueprint.get("/sign-in/sso/callback")
@public
def callback() -> ResponseReturnValue:
    trip = session.pop("sso", None)
    try:
        if not trip or (trip["state"] != request.args.get("state") and "error" not in request.args):
            raise Refusal("SSO_STALE", "This sign-in is out of date, or began elsewhere. Try again.", status=400)
        claims = _claims()
        if trip["link_to"]:
            person = current_person()
            if person is None or person.id != trip["link_to"]:
                raise Refusal("SSO_STALE", "You were signed out meanwhile, so nothing was linked.", status=400)
            link_identity(person, claims)
            flash(f"You can now sign in with {sign_in_settings().provider_name}.")
        else:
            start_session(sign_in_with(claims, trip["invitation"]), hours=SESSION_HOURS)
    except Refusal as refusal:
        return render_template("accounts/not_signed_in.html", refusal=refusal), refusal.status
    return go_on_to(trip["then"])


def _claims() -> Claims:
    if "error" in request.args:
        raise Refusal("SSO_DECLINED", "The sign-in was cancelled, or the provider turned it down.", status=401)
    with _provider() as provider:
        token = provider.authorize_access_token()
        # Authlib puts the claims here once it has validated the ID token. Without one, they are only hearsay.
        claims = token["userinfo"] if "id_token" in token else {}
        if claims and "email" not in claims and "userinfo_endpoint" in provider.server_metadata:
            claims = provider.userinfo(token=token)
    return read_claims(claims)


@contextmanager
def _provider() -> Iterator[Any]:
    settings = sign_in_settings()
    if not settings.issuer:
        raise not_found("single sign-on")
    if "sso" not in current_app.extensions:
        current_app.extensions["sso"] = OAuth(current_app).register(
            "sso",
            issuer=settings.issuer,
            client_id=settings.client_id,
            client_secret=settings.client_secret,
            server_metadata_url=f"{settings.issuer.rstrip('/')}/.well-known/openid-configuration",
            client_kwargs={
                "scope": "openid email profile",
                "code_challenge_method": "S256",
                "default_timeout": _TIMEOUT_SECONDS,
            },
        )
    try:
        yield current_app.extensions["sso"]
    except (AuthlibBaseError, JoseError, RequestException) as error:
        log.warning("Single sign-on failed: %r", str(error)[:500])
        message = "The provider could not be reached, or its answer was not valid. The server's log has the cause."
        raise Refusal("SSO_FAILED", message, status=502) from None
