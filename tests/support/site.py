"""The pages as a signed-in person's browser asks for them, without JavaScript."""

from functools import cache
from itertools import count
from urllib.parse import urlsplit

import requests
from flask import Response, session
from flask_wtf.csrf import generate_csrf
from werkzeug.security import generate_password_hash

from evalbook.accounts.invitations import accept_invitation, add_person, invite
from evalbook.platform.database import transaction
from evalbook.web.sign_in import start_session

PASSWORD = "a long enough password"
_numbers = count(1)
_password_hash = cache(lambda: generate_password_hash(PASSWORD))


class Site:
    """A new person in the actor's organization, signed in. Paths without a leading / are in the project."""

    def __init__(self, server, actor, role="admin"):
        self.server, self.actor, self.session = server, actor, requests.Session()
        self.email = f"{role}{next(_numbers)}@example.com"
        # The forms for this have their own tests. Each would hash the password again, which is slow by design.
        with server.app.test_request_context():
            invitation = invite(actor, role)
            with transaction():
                person = add_person(self.email, f"Test {role}", _password_hash())
                accept_invitation(invitation, person)
            start_session(person)
            self.token, response = generate_csrf(), Response()
            server.app.session_interface.save_session(server.app, session, response)
        name, _, value = response.headers["Set-Cookie"].partition(";")[0].partition("=")
        self.session.cookies.set(name, value, domain=urlsplit(server.url).hostname)

    def as_role(self, role):
        return Site(self.server, self.actor, role)

    def url(self, path):
        return self.server.url + (path if path.startswith("/") else f"/p/{self.actor.project_id}/{path}")

    def get(self, path, **options):
        return self.session.get(self.url(path), timeout=120, **options)

    def text(self, path, **query):
        response = self.get(path, params=query)
        assert response.status_code == 200, f"{response.status_code} {response.text[-1000:]}"
        return response.text

    def post(self, path, form=None, **options):
        return self.session.post(self.url(path), {"csrf_token": self.token} | (form or {}), timeout=120, **options)
