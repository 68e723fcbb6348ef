"""Asking every route for something that it would grant, with real rows behind the ids."""

import re
from itertools import count
from typing import NamedTuple

import jsonschema
import requests

from evalbook.api.routing import PREFIX, ROUTES
from tests.support.api import EXACT, Api
from tests.support.everything import fill_with_everything
from tests.support.site import Site
from tests.support.spans import ROOT

PART = re.compile(r"<(?:([^:>]+):)?(\w+)>")
PEER, RUNNER, OTLP = "/project/api/peer/", f"{PREFIX}/runner/", "/v1/"
# Parts of a path that name no row of their own.
NOT_IDS = {"number": 1, "slot": 0}
_REMOVES = re.compile(r"/(delete|remove|revoke|discard|withdraw)$")
_numbers = count(1)


class Route(NamedTuple):
    method: str
    # With a choice of words, each word makes a route of its own.
    rule: str

    @property
    def is_api(self):
        return self.rule.startswith(PREFIX)

    @property
    def credential(self):
        """What must open it, unless it is public."""
        doors = {PEER: "signature", RUNNER: "token", PREFIX: "key", OTLP: "key", "/": "session"}
        return next(credential for start, credential in doors.items() if self.rule.startswith(start))

    @property
    def declared(self):
        return next(one for one in ROUTES if (one.method, PREFIX + one.path) == self)

    @property
    def ids(self):
        return [name for _, name in PART.findall(self.rule) if name not in ("project_id", "key", *NOT_IDS)]

    def __str__(self):
        return f"{self.method} " + PART.sub(r"<\2>", self.rule).removeprefix("/p/<project_id>/")


def _spellings(rule):
    choice = re.search(r"<any\(([^)]*)\):\w+>", rule)
    if not choice:
        return [rule]
    words = re.findall(r"[\w.-]+", choice[1])
    return [spelt for word in words for spelt in _spellings(rule.replace(choice[0], word))]


def routes(server, under="/"):
    found = [
        Route(method, spelt)
        for rule in server.app.url_map.iter_rules()
        for method in sorted(rule.methods - {"HEAD", "OPTIONS"})
        for spelt in _spellings(rule.rule)
        if spelt.startswith(under)
    ]
    assert found, under
    return found


def project_routes(server, under):
    """Those that take something away come last, so that the others find it there."""
    found = [route for route in routes(server, under) if not route.is_api or route.declared.role]

    def order(route):
        removes = route.method == "DELETE" or bool(_REMOVES.search(route.rule))
        return route.rule.endswith("project/delete"), removes, route.rule.endswith("/send"), route.method != "GET"

    assert len(found) > 50
    return sorted(found, key=order)


class Tenant:
    """A filled project of an organization of its own. `word` is in all of its data."""

    def __init__(self, server, word, far_end):
        self.server, self.word, self.far_end = server, word, far_end
        self.api = Api(server, server.new_project())
        self.site = Site(server, self.api.actor)
        self.viewer = self.site.as_role("viewer")
        self.keys = {"admin": self.api.key} | {role: self.api.as_role(role).key for role in ("member", "viewer")}
        self.document = self.api.get("openapi.json")
        self.ids = fill_with_everything(self.api, word, far_end)
        self.ids["person_id"] = int(re.findall(r"people/(\d+)/remove", self.site.text("settings/people"))[-1])

    def ask(self, route, *, role="admin", site=None, path_ids=None, other_ids=None, **more):
        """`other_ids` go in the query and the body."""
        ids = NOT_IDS | self.ids | (path_ids or {})
        ids |= {"project_id": self.api.project_id, "target_id": ids[_target(route)]}
        ids["scope_id"] = ids[
            "suite_id" if "/suite/" in route.rule else "rule_id" if "/rule/" in route.rule else "scope_id"
        ]
        unknown = set(route.ids) - set(ids)
        assert not unknown, f"{route}: give fill_with_everything a row for {unknown}."
        url = self.server.url + PART.sub(lambda part: str(ids[part[2]]), route.rule)
        values = self._values(other_ids or self.ids)
        if route.is_api:
            headers = {"Authorization": f"Bearer {self.keys[role]}"}
            query, body = (
                _fitting(schema, values, bool(other_ids)) for schema in (route.declared.query, route.declared.body)
            )
            return requests.request(
                route.method, url, params=query, json=body | more or None, headers=headers, timeout=60
            )
        site, form = site or self.site, _as_form(values, route) | more
        sent = {"params": form} if route.method == "GET" else {"data": form | {"csrf_token": site.token}}
        return site.session.request(route.method, url, allow_redirects=False, timeout=60, **sent)

    def misfits(self, route, answer):
        """Where an answer of the API differs from what the OpenAPI document promises."""
        if not route.is_api or answer.headers["Content-Type"] != "application/json":
            return []
        promised = self.document["paths"][PART.sub(r"{\2}", route.declared.path)][route.method.lower()]["responses"]
        content = promised[str(answer.status_code) if answer.ok else "default"]["content"]["application/json"]
        schema = content.get("schema", {}) | {"components": self.document["components"]}
        errors = jsonschema.Draft202012Validator(schema).iter_errors(answer.json())
        return [f"{route} {error.json_path}: {error.message}" for error in errors]

    def _values(self, ids):
        """A valid value for each field that some route needs, by its name."""
        number, url = next(_numbers), self.far_end.url
        variants = [{"name": name, "evaluation_id": ids["evaluation_id"]} for name in "AB"]
        return ids | {
            "name": f"New {number}",
            "title": f"New {number}",
            "full_name": f"new/{number}",
            "model": "small",
            "url": url,
            "base_url": url,
            "clone_url": f"{url}/{number}",
            "workspace_id": str(number),
            "organization_id": 12,
            "window_days": 10 + number % 50,
            "retention_days": 50 + number,
            "version": 1,
            "suite": {"id": ids["suite_id"]},
            "dataset": {"id": ids["dataset_id"]},
            "checks": [EXACT],
            "variants": variants,
            "baseline": ids["evaluation_id"],
            "trace_ids": [ids["trace_id"]],
            "traces": [{"trace_id": ids["trace_id"]}],
            "scope": "report",
            "check": "answer",
            "span_id": ROOT,
        }


def _target(route):
    return "model_id" if "/models/" in route.rule else "binding_id"


def _fitting(schema, values, with_every_id):
    """The fields that it must have, and a few that make a change of a request."""
    wanted = {"name", "title", "retention_days", "dataset", "link_id"}
    return {
        name: values[name]
        for field_name, field in (schema().load_fields.items() if schema else ())
        if (name := field.data_key or field_name) in values
        and (field.required or (name in wanted and "after" not in schema().fields) or (with_every_id and _is_id(name)))
    }


def _is_id(name):
    return name in ("baseline", "dataset_id", "suite_id", "evaluation_id", "rule_id")


def _as_form(values, route):
    """Forms ignore the fields that they do not know."""
    form = {name: value for name, value in values.items() if not isinstance(value, dict | list)}
    form |= {"suite": values["suite_id"], "id": "a"}
    if route.method == "GET":
        return {name: form[name] for name in form if name.endswith("_id") or name in ("suite", "baseline", "id")}
    for index, variant in enumerate(values["variants"]):
        form |= {f"variants.{index}.{name}": value for name, value in variant.items()}
    form |= dict.fromkeys(("new_project", "organization", "new_organization"), form["name"])
    return form | {"role": "member", "bodies": "full", "isolation": "container", "input": "?", "app": "codebook"}
