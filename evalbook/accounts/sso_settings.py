"""How people sign in, as the operator set it in the environment."""

import os
import re
from dataclasses import dataclass, field

from flask import current_app

from evalbook.rules.refusal import Refusal

# Plain HTTP would show the client secret and the tokens to the network.
_ISSUER = re.compile(r"(https://[^\s/?#@]+|http://(localhost|127\.0\.0\.1|\[::1\])(:\d+)?)(/[^\s?#]*)?")
_DOMAIN = re.compile(r"[a-z0-9-]+(\.[a-z0-9-]+)+")


@dataclass(frozen=True)
class SignInSettings:
    issuer: str = ""
    client_id: str = ""
    client_secret: str = field(default="", repr=False)
    provider_name: str = ""
    domains: tuple[str, ...] = ()
    passwords: bool = True

    @staticmethod
    def from_environment() -> SignInSettings:
        names = ("OIDC_ISSUER", "OIDC_CLIENT_ID", "OIDC_CLIENT_SECRET")
        issuer, client_id, client_secret = given = [_setting(name) for name in names]
        domains = tuple(name.removeprefix("@") for name in _setting("OIDC_DOMAINS").lower().replace(",", " ").split())
        passwords = _setting("PASSWORD_SIGN_IN").lower() or "on"
        if passwords not in ("on", "off"):
            raise _bad("PASSWORD_SIGN_IN", "must be on or off")
        if (any(given) or domains or passwords == "off") and not all(given):
            raise _bad(names[given.index("")], "must be set too, for single sign-on")
        if issuer and (not _ISSUER.fullmatch(issuer) or "/.well-known/" in issuer):
            raise _bad("OIDC_ISSUER", "must be the provider's issuer: an https:// URL, without /.well-known/…")
        if not all(map(_DOMAIN.fullmatch, domains)):
            raise _bad("OIDC_DOMAINS", "must list whole domains, such as example.com")
        name = _setting("OIDC_NAME") or "single sign-on"
        return SignInSettings(issuer, client_id, client_secret, name, domains, passwords == "on")


def _setting(name: str) -> str:
    return os.environ.get(f"EVALBOOK_{name}", "").strip()


def _bad(name: str, problem: str) -> Refusal:
    return Refusal("BAD_SETTING", f"EVALBOOK_{name} {problem}.")


def sign_in_settings() -> SignInSettings:
    settings: SignInSettings = current_app.config["SIGN_IN"]
    return settings


def require_passwords() -> None:
    if not sign_in_settings().passwords:
        message = f"Passwords are switched off here. Use {sign_in_settings().provider_name}."
        raise Refusal("PASSWORDS_OFF", message, status=403)
