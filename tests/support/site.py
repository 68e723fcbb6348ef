"""The pages as a signed-in person's browser asks for them, without JavaScript."""

import re
from itertools import count

import requests

from evalbook.accounts.invitations import invite

PASSWORD = "a long enough password"
_numbers = count(1)


class Site:
    """Joins the actor's organization through an invitation link. Paths without a leading / are in the project."""

    def __init__(self, server, actor, role="admin"):
        self.server, self.actor, self.session = server, actor, requests.Session()
        self.email = f"{role}{next(_numbers)}@example.com"
        with server.app.app_context():
            link = f"/join/{invite(actor, role)}"
        self._read_token(link)
        joined = self.post(link, {"name": f"Test {role}", "email": self.email, "password": PASSWORD})
        assert joined.ok, joined.text
        self._read_token("")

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

    def _read_token(self, path):
        self.token = re.search(r'name="csrf_token" value="([^"]+)"', self.text(path))[1]
