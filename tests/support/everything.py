"""A project with a row of every kind, and a way to read back all that it holds."""

from functools import cache

from sqlalchemy import select

from evalbook.accounts.invitations import invite
from evalbook.experiments.playground_variants import save_variant
from evalbook.operations.deletion import rows_of_project
from evalbook.operations.schema import tables_in
from evalbook.platform.database import db
from tests.support.experiments import run_experiment, with_outputs
from tests.support.online import create_rule, send_complete, settled
from tests.support.runner import command
from tests.support.server import wait_for

MODES = ["offline", "online"]
# Workers keep these up to date whatever anyone asks for.
_HEARTBEATS = {"worked_at", "leased_until", "lease_token"}


def fill_without_addresses(api, text):
    """Everything that gives the server no address to call. `text` is in every name and value. Returns ids by name."""
    examples = [{"id": key, "input": f"{text} {key}", "expected": text} for key in "ab"]
    dataset = api.post("datasets", {"name": text, "examples": [one | {"output": text} for one in examples]})
    suite = api.create_suite(dataset=dataset, name=text, modes=MODES)
    outputs = {"a": text, "b": f"not {text}"}
    report = api.evaluate(suite, outputs, label=text)
    evaluation_id = report["evaluation_id"]
    gated = api.create_suite(dataset=dataset, name=f"{text} gate", modes=["release_gate"])
    api.evaluate(gated, outputs, mode="release_gate", subject={"resource_id": "card:7", "build": text})
    experiment = run_experiment(api, suite, with_outputs(A=outputs, B=outputs), name=text)
    rule = create_rule(api, name=text)
    (trace_id,) = send_complete(api, [text], name=text)
    settled(api, rule, 1)
    api.post("labels", {"evaluation_id": evaluation_id, "labels": [{"example_id": "a", "label": True, "note": text}]})
    outcome = {"id": text, "kind": "pr_merged", "card_id": "7", "occurred_at": "2026-10-01T00:00:00Z", "note": text}
    api.post("outcomes", {"outcomes": [outcome]}, headers={"Idempotency-Key": "one"})
    legacy = f"scorer,min,max,pass at,subject,score\n{text},1,5,4,,\n{text},,,,card:7,4\n"
    for sent in (
        api.upload("legacy/imports", (f"{text}.csv", legacy.encode())),
        api.request("POST", "baselines", files={"file": ("bundle.zip", api.bundle(report))}),
        api.request("PUT", "impact/settings", json={"window_days": 9}),
    ):
        assert sent.ok, sent.text
    cluster = api.get("clusters", scope="report", scope_id=evaluation_id)["clusters"][0]["key"]
    runner = api.post("runners", {"name": text, "isolation": "container"}, headers={"Idempotency-Key": "two"})
    return {
        "dataset_id": dataset["id"],
        "suite_id": suite["id"],
        "gate_suite_id": gated["id"],
        "evaluation_id": evaluation_id,
        "scope_id": evaluation_id,
        "key": cluster,
        "case_id": rows_of(api)["cases"][0]["id"],
        "experiment_id": experiment["id"],
        "rule_id": rule["id"],
        "trace_id": trace_id,
        "label_id": api.list("labels", evaluation_id=evaluation_id)[0]["id"],
        "scorer_id": api.list("legacy/scorers")[0]["id"],
        "proposal_id": api.post("proposals", {"scope": "report", "scope_id": evaluation_id, "key": cluster})["id"],
        "runner_id": runner["id"],
    }


def fill_with_everything(api, text, far_end):
    """`far_end` is the test's own server, and stands in for every endpoint, model and peer."""
    ids = fill_without_addresses(api, text)
    ids["binding_id"] = far_end.binding(api, name=text, headers={"X-Key": "a secret header"})["id"]
    ids["model_id"] = far_end.model(api, "small", model=text, api_key="a secret key")["id"]
    link = {"app": "codebook", "workspace_id": text, "organization_id": 12, "base_url": far_end.url}
    ids["link_id"] = api.post("links", link)["id"]
    repository = {"full_name": text, "clone_url": f"http://user:a-secret-password@127.0.0.1:{far_end.server_port}/api"}
    ids["repository_id"] = api.post("repositories", repository)["id"]
    subject = {"kind": "repository_change", "repository_full_name": text, "commit_sha": "a" * 40}
    api.start(
        api.create_suite(checks=[command("true")], modes=["offline"]),
        mode="offline",
        subject=subject,
    )
    sent = api.post("proposals", {"scope": "report", "scope_id": ids["scope_id"], "key": ids["key"]})
    api.post(f"proposals/{sent['id']}/send", {"link_id": ids["link_id"]})
    ids["proposal_id"] = api.post("proposals", {"scope": "report", "scope_id": ids["scope_id"], "key": ids["key"]})[
        "id"
    ]
    ids["delivery_id"] = wait_for(lambda: api.list("deliveries", status="delivered"), "the delivery", 30)[0]["id"]
    with api.server.app.app_context():
        invite(api.actor, "viewer")
        save_variant(api.actor, {"name": text, "model": "small", "messages": [{"role": "user", "content": text}]})
    rows = wait_for(lambda: (found := rows_of(api))["runner_tasks"] and found, "the runner's task", 30)
    latest = {"gate_id": "gates", "card_row_id": "outcome_cards", "key_id": "api_keys", "invitation_id": "invitations"}
    return ids | {name: rows[table][-1]["id"] for name, table in latest.items()}


@cache
def _tables(server):
    return tables_in(db.session.connection())


def rows_of(api):
    """The rows of the project and of its organization, by table."""
    found = {}
    with api.server.app.app_context():
        for table in _tables(api.server):
            owned = rows_of_project(table, api.project_id)
            if (
                owned is None
                and (column := table.c.id if table.name == "organizations" else table.c.get("organization_id"))
                is not None
            ):
                owned = column == api.actor.organization_id
            if owned is not None:
                columns = [column for column in table.columns if column.name not in _HEARTBEATS]
                query = select(*columns).where(owned).order_by(*table.primary_key)
                found[table.name] = [dict(row) for row in db.session.execute(query).mappings()]
    return found
