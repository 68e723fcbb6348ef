"""What peers, runners and exporters send, for the walks over their routes."""

from itertools import count

import requests

from evalbook.api.peer_events import _TYPES
from examples.codebook.link import Link
from tests.accounts.walk import PEER, RUNNER, routes
from tests.support.spans import ROOT

_numbers = count(1)
_MOMENT = "2026-10-02T00:00:00Z"


def new_link(api):
    """Its id, and what signs for it. Nothing is ever sent to its address."""
    names = {"workspace_id": "44", "organization_id": 12}
    created = api.post("links", names | {"base_url": api.server.url})
    return created["id"], Link(api.server.url, created["secret"], api.project_id, **names)


def link_of(tenant):
    secret = tenant.api.post(f"links/{tenant.ids['link_id']}/rotate")["secret"]
    return Link(tenant.server.url, secret, tenant.api.project_id, organization_id=12, workspace_id=tenant.word)


def peer_calls(server):
    """Each route's name, and for `events` each type."""
    names = [route.rule.removeprefix(PEER) for route in routes(server, PEER)]
    return [(name, kind) for name in names for kind in (_TYPES if name == "events" else [None])]


def peer_message(kind, *, suite_id, evaluation_id, proposal_id, trace_id):
    """Fit for every route, since each ignores the fields that it does not know."""
    number = next(_numbers)
    return {
        "type": kind,
        "idempotency_key": f"key {number}",
        "suite": {"id": suite_id},
        "subject": {"resource_id": "card:7"},
        "evaluation_id": evaluation_id,
        "factory_id": 1,
        "outcome": {"id": number, "kind": "pr_merged", "card_id": 7, "factory_id": 1, "occurred_at": _MOMENT},
        "improvement": {"proposal_id": proposal_id, "status": "in_review", "revision": number},
        "batch_id": number,
        "spans": [{"trace_id": trace_id, "span_id": ROOT, "started_at": _MOMENT, "output": "Overwritten"}],
    }


class ScriptedRunner:
    def __init__(self, api):
        self.server, self.token = api.server, api.post("runners", {"name": "Scripted"})["token"]

    def say(self, **message):
        """To every route of runners. Returns the tasks that it was given."""
        sent = {"json": {"isolation": "container"} | message, "headers": {"Authorization": f"Bearer {self.token}"}}
        answers = [
            requests.request(route.method, self.server.url + route.rule, timeout=60, **sent)
            for route in routes(self.server, RUNNER)
        ]
        assert [answer.text for answer in answers if not answer.ok] == []
        return [task for answer in answers for task in answer.json().get("tasks", [])]
