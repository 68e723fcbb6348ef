"""Someone who arrives with no account, and what tests read from the settings pages."""

import re

import requests

from tests.support.site import PASSWORD, Site


class Visitor(Site):
    def __init__(self, server, actor=None):
        self.server, self.actor, self.session = server, actor, requests.Session()
        self._read_token("/sign-in")

    def submit(self, path, form, **options):
        self._read_token("/sign-in")
        return self.post(path, form, **options)

    def sign_in(self, email, password=PASSWORD, **options):
        return self.submit("/sign-in", {"email": email, "password": password}, **options)

    def join(self, link, email, **form):
        return self.submit(link, {"name": "Newcomer", "email": email, "password": PASSWORD} | form)

    def _read_token(self, path):
        self.token = re.search(r'name="csrf_token" value="([^"]+)"', self.text(path))[1]


def link_in(text):
    return re.search(r"/join/invite_[\w-]+", text)[0]


def invitation(site, role="member"):
    return link_in(site.post("settings/people/invitations", {"role": role}).text)


def person_path(admin, other):
    """Where `admin` changes the role of `other`, or removes them."""
    row = admin.text("settings/people").partition(f">{other.email}<")[2]
    return re.search(r"settings/people/\d+", row.partition("</tr>")[0])[0]


def is_signed_in(site):
    return "/sign-in" not in site.get("/").url
