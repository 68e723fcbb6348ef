"""The JSON API as a user's script would call it."""

import json
from itertools import count
from pathlib import Path

import requests
from sqlalchemy import update

from evalbook.accounts.keys import create_key
from evalbook.evaluations.models import Evaluation
from evalbook.platform.database import changed_rows, transaction
from evalbook.rules.times import now
from tests.support.server import wait_for

EXACT = {"id": "answer", "scorer": "exact"}
_numbers = count(1)


class Api:
    def __init__(self, server, actor, role="admin"):
        self.server, self.actor, self.project_id = server, actor, actor.project_id
        with server.app.app_context():
            self.key = create_key(actor, f"{role} key", role)

    def as_role(self, role):
        return Api(self.server, self.actor, role)

    def request(self, method, path, headers=None, **options):
        headers = {"Authorization": f"Bearer {self.key}"} | (headers or {})
        return requests.request(method, f"{self.server.url}/api/v1/{path}", headers=headers, timeout=120, **options)

    def get(self, path, **query):
        return _accepted(self.request("GET", path, params=query))

    def post(self, path, body=None, **options):
        return _accepted(self.request("POST", path, json=body, **options))

    def refusal(self, path, body=None, method="POST", **options):
        """The error of a request that must be refused, with its HTTP `status`."""
        response = self.request(method, path, json=body, **options)
        assert 400 <= response.status_code < 500, f"{response.status_code} {response.text[:500]}"
        return response.json()["error"] | {"status": response.status_code}

    def list(self, path, **query):
        items, after = [], None
        while True:
            page = self.get(path, limit=1000, after=after, **query)
            items += page["items"]
            if (after := page["next"]) is None:
                return items

    def upload(self, path, file, **parts):
        """Post a Path, or a name and its bytes, as multipart. Returns the response."""
        file = (file.name, file.read_bytes()) if isinstance(file, Path) else file
        data = {name: part if isinstance(part, str) else json.dumps(part) for name, part in parts.items()}
        return self.request("POST", path, data=data, files={"file": file})

    def import_dataset(self, file, **parts):
        return _accepted(self.upload("datasets", file, **{"name": f"Dataset {next(_numbers)}"} | parts))

    def create_dataset(self, examples):
        """`examples` is a list, or maps each id (also its input) to the expected value."""
        if isinstance(examples, dict):
            examples = [{"id": key, "input": key, "expected": value} for key, value in examples.items()]
        return self.post("datasets", {"name": f"Dataset {next(_numbers)}", "examples": examples})

    def suite_body(self, examples=None, checks=(EXACT,), dataset=None, **more):
        dataset = dataset or (examples and self.create_dataset(examples))
        reference = dataset and {"id": dataset["id"], "version": dataset["version"]}
        return {"name": f"Suite {next(_numbers)}", "dataset": reference, "checks": list(checks)} | more

    def create_suite(self, *arguments, **options):
        return self.post("suites", self.suite_body(*arguments, **options))

    def start(self, suite, outputs=None, **more):
        """`outputs` is a list, or maps each example's id to its output."""
        if outputs is not None:
            more["outputs"] = as_outputs(outputs)
        return self.post("evaluations", {"suite": {"id": suite["id"]}} | more)

    def let_deadline_pass(self, evaluation):
        """Stands for the time going by. A deadline near enough to wait for may pass before it is even admitted."""
        with self.server.app.app_context(), transaction():
            assert changed_rows(update(Evaluation).filter_by(id=evaluation["id"]).values(deadline=now()))

    def report(self, evaluation):
        """Wait for the evaluation to end, and return its report."""
        path = f"evaluations/{evaluation['id']}"
        wait_for(lambda: self.get(path)["verdict"], f"evaluation {evaluation['id']} to end")
        return self.get(f"{path}/report")

    def evaluate(self, *arguments, **options):
        """Start an evaluation, and return its report's body."""
        return self.report(self.start(*arguments, **options))["body"]

    def cases(self, evaluation):
        """`evaluation` may also be a report's body."""
        return self.list(f"evaluations/{evaluation.get('evaluation_id') or evaluation['id']}/cases")

    def statuses(self, evaluation, check="answer"):
        results = ((case, result) for case in self.cases(evaluation) for result in case["results"])
        return {case["example_id"]: result["status"] for case, result in results if result["check"] == check}

    def bundle(self, evaluation):
        response = self.request("GET", f"evaluations/{evaluation.get('evaluation_id') or evaluation['id']}/bundle")
        assert response.status_code == 200, response.text
        return response.content


def as_outputs(outputs):
    if isinstance(outputs, dict):
        return [{"example_id": key, "output": output} for key, output in outputs.items()]
    return outputs


def _accepted(response):
    assert response.ok, f"{response.status_code} {response.text[:1000]}"
    return response.json()
