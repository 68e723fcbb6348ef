"""The CodeBook stand-in, linked to a test's project. Import `codebook` or `link_codebook` to use them as fixtures."""

import pytest

from examples.codebook.gate import Station
from examples.codebook.inbox import EVENTS_PATH, Inbox
from examples.codebook.link import Link
from tests.support.server import wait_for


class CodeBook(Station):
    """`link.call(route, ...)` makes any signed request, and `inbox.routes` answers what EvalBook sends."""

    def __init__(self, api, workspace_id="44", organization_id=12):
        inbox, names = Inbox(), {"workspace_id": workspace_id, "organization_id": organization_id}
        created = api.post("links", {"app": "codebook", "base_url": inbox.base_url} | names)
        inbox.secret = created["secret"]
        super().__init__(Link(api.server.url, created["secret"], api.project_id, **names), inbox)
        self.api, self.link_id = api, created["id"]

    def refusal(self, route, **fields):
        response = self.link.post(route, **fields)
        assert 400 <= response.status_code < 500, f"{response.status_code} {response.text[:500]}"
        return response.json()["error"] | {"status": response.status_code}

    def events(self):
        return [message.body for message in self.inbox.received if message.path == EVENTS_PATH]

    def deliveries(self):
        return self.api.list("deliveries", link_id=self.link_id)

    def delivery(self, condition):
        """Wait for a delivery that meets the condition."""
        return wait_for(lambda: next(filter(condition, self.deliveries()), None), "a delivery")

    def unlink(self):
        """Revoking first keeps retries away from whoever gets the inbox's port next."""
        self.api.post(f"links/{self.link_id}/revoke")
        self.inbox.close()


@pytest.fixture
def link_codebook():
    """Takes CodeBook's arguments."""
    linked = []

    def link(*arguments, **options):
        linked.append(CodeBook(*arguments, **options))
        return linked[-1]

    yield link
    for codebook in linked:
        codebook.unlink()


@pytest.fixture
def codebook(link_codebook, api):
    return link_codebook(api)
