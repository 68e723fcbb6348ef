"""Outputs posted to a server and scored by three checks, then the report's first page."""

import json

from benchmarks.support.trial import Trial
from benchmarks.support.workload import CHECKS

ROWS = 100_000


def run(trial: Trial) -> None:
    workload = trial.workload
    with trial.serving() as api:
        site, body = trial.site, json.dumps({"name": "Replies", "examples": workload.examples()})
        with trial.timing("store the dataset"):
            dataset = api.post("datasets", data=body)
        suite = api.create_suite(dataset=dataset, checks=CHECKS)
        body = json.dumps({"suite": {"id": suite["id"]}, "outputs": workload.outputs()})
        with trial.timing("POST to signed report", target=trial.at(10_000, 1.6)):
            report = trial.report(api.post("evaluations", data=body))
        workload.require_right(report)

        file = ("run.jsonl", "\n".join(json.dumps({"id": row["id"], "output": row["output"]}) for row in workload.rows))
        form = {"source": "file", "fields.id": "id", "fields.output": "output"}
        with trial.timing("upload to signed report", "page"):
            started = site.post(f"evaluations/new?suite_id={suite['id']}", form, files={"file": file})
            uploaded = trial.report({"id": int(started.url.rpartition("/")[2])})
        workload.require_right(uploaded)

        trial.restart()
        path, target = f"reports/{report['body']['evaluation_id']}", trial.at(10_000, 0.052)
        with trial.timing("the report, on a new server", "page", target=target):
            html = site.text(path)
        assert f"{workload.passes['exact']:,}" in html
        trial.repeated("the report, later", "page", lambda: site.text(path), target)
        trial.note("the report's size", "page", len(html.encode()) / 1000, "kB", target=150)
